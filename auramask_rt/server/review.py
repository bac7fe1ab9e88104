"""Protects a file for the page, and sends each thing that the page shows as soon as it is ready."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from auramask_rt.runtime.choices import Choices, FaceChoice
from auramask_rt.runtime.errors import AurartError, NoFaceError, StillMatchesError
from auramask_rt.runtime.looks import NO_LOOK
from auramask_rt.runtime.media.clip import Clip
from auramask_rt.runtime.media.opening import open_media
from auramask_rt.runtime.media.still import Still
from auramask_rt.runtime.progress import tracked
from auramask_rt.runtime.protection.photo import Draft
from auramask_rt.runtime.protector import Protector
from auramask_rt.runtime.results import FaceResult, FileResult, Protected
from auramask_rt.server.forms import ProtectForm
from auramask_rt.server.previews import as_jpeg, for_screen, tile
from auramask_rt.server.reports import Report

SHOWN_BY_BROWSERS = (".jpg", ".png", ".webp", ".avif", ".bmp", ".gif")
FULL_SIZE_QUALITY = 96


@dataclass(frozen=True)
class Part:
    """One message to the page.

    Its `kind` is one of: `progress`; `preview`, the checked photo at a screen's size; `result`, the copy itself;
    `shown`, the copy decoded again where browsers can't; `before`, the original; `plain` and `tile`, the protected
    photo with no look, for previews of looks; `portrait`, a face of a clip; `failure`, with a `reminder`, a small
    picture of the photo that was set apart; and last, `end`.
    """

    kind: str
    facts: dict[str, Any] = field(default_factory=dict)
    content: bytes = field(default=b"", repr=False)


def review(base: Protector, form: ProtectForm, send: Callable[[Part], None]) -> None:
    """Do what `/protect` does, and `send` the result with its previews."""
    protector, choices, copy = form.protector(base), form.choices(base), io.BytesIO()
    drafts: list[Draft] = []
    with open_media(form.file.content, form.file.name, keep_dates=form.keep_dates) as media:

        def preview(photo: Protected, draft: Draft) -> None:
            report = Report.of(FileResult(photo.faces, face_results=photo.face_results), media)
            send(Part("preview", {"report": report, **_size(photo.image)}, as_jpeg(for_screen(photo.image))))
            drafts.append(draft)

        try:
            result = protector.write_media(
                media, copy, allow_no_face=form.allow_no_face, choices=choices, on_checked=preview
            )
        except (NoFaceError, StillMatchesError):
            if isinstance(media, Still):
                send(_before(media))
                send(Part("reminder", content=as_jpeg(tile(media.pixels, None))))
            raise
        report = Report.of(result, media)
        send(Part("result", {"report": report}, copy.getvalue()))
        if isinstance(media, Still):
            parts = _photo_parts(protector, media, drafts[0], report, copy.getvalue())
        else:
            parts = _clip_parts(protector, media, report, copy.getvalue())
        for part in parts:
            send(part)


def _photo_parts(protector: Protector, original: Still, draft: Draft, report: Report, copy: bytes) -> Iterator[Part]:
    with suppress(AurartError):  # a fused defense has one look
        plain = draft.render(protector.with_options(look=NO_LOOK).look)
        yield Part("plain", content=as_jpeg(for_screen(plain)))
        yield Part("tile", content=as_jpeg(tile(plain, face.box if (face := _main(report.face_results)) else None)))
    yield _before(original)
    if original.suffix not in SHOWN_BY_BROWSERS:
        with open_media(copy) as written:
            assert isinstance(written, Still)
            yield Part("shown", content=as_jpeg(written.pixels, FULL_SIZE_QUALITY))


def _before(original: Still) -> Part:
    """The page has a JPEG already. Browsers differ over other formats' turns and crops, which would shift the marks."""
    content = b"" if original.format == "JPEG" else as_jpeg(original.pixels, FULL_SIZE_QUALITY)
    return Part("before", _size(original.pixels), content)


def _clip_parts(protector: Protector, original: Clip, report: Report, copy: bytes) -> Iterator[Part]:
    with open_media(copy, report.name) as written:
        if isinstance(written, Clip):  # an animation whose frames are all alike is saved as a photo
            for face, pixels in _frames_of(written, report.face_results):
                yield Part("portrait", {"track": face.track}, as_jpeg(tile(pixels, face.box)))
    main = _main(report.face_results)
    for face, pixels in _frames_of(original, [main] if main else []):
        with suppress(AurartError):
            unchecked = protector.with_options(look=NO_LOOK, verify=False)
            plain = unchecked.protect(pixels, choices=Choices([FaceChoice(face.box, face.action)]), allow_no_face=True)
            yield Part("tile", content=as_jpeg(tile(plain.image, face.box)))


def _frames_of(clip: Clip, faces: Sequence[FaceResult]) -> Iterator[tuple[FaceResult, np.ndarray]]:
    needed = max((each.frame or 0 for each in faces), default=-1) + 1
    for number, frame in tracked(zip(range(needed), clip.frames(), strict=False), "Preparing previews", needed):
        yield from ((each, frame.pixels) for each in faces if each.frame == number)


def _main(faces: Sequence[FaceResult]) -> FaceResult | None:
    """The largest face, and a protected one if there is any."""
    confident = (each for each in faces if each.confident)
    return max(confident, key=lambda each: (each.action == "protect", each.box[2] - each.box[0]), default=None)


def _size(pixels: np.ndarray) -> dict[str, int]:
    return {"width": pixels.shape[1], "height": pixels.shape[0]}
