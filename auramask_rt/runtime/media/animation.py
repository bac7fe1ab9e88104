"""A copy of an animated GIF, WebP, PNG or AVIF with other pixels, and the same timing."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from PIL import Image

from auramask_rt.runtime.media.clip import Change, Clip, Frame, Span, Target
from auramask_rt.runtime.media.photo import MAX_PIXELS, Photo, decode, decoding, usual_suffix
from auramask_rt.runtime.media.saving import as_image, save_photo


def is_animation(image: Image.Image) -> bool:
    """The further pictures of an MPO, a HEIC or a TIFF are not shown in turn, and are left behind."""
    return image.format in ("GIF", "WEBP", "PNG", "AVIF") and getattr(image, "is_animated", False)


class Animation(Clip):
    """An open animated GIF, WebP, PNG or AVIF, from `open_media`."""

    def __init__(self, image: Image.Image, name: str) -> None:
        self._image, self.name, self.suffix = image, name, usual_suffix(image)

    def frames(self) -> Iterator[Frame]:
        photos, timing = _read(self._image, self.name)
        return map(Frame, (photo.pixels for photo in photos), _spans(timing["duration"]))

    def rewrite(self, change: Change, target: Target) -> list[Span]:
        photos, timing = _read(self._image, self.name)
        changed = zip(change([photo.pixels for photo in photos]), photos, strict=True)
        first, *rest = (replace(photo, pixels=pixels) for pixels, photo in changed)
        save_photo(first, target, save_all=True, append_images=[as_image(frame) for frame in rest], **timing)
        return _spans(timing["duration"])


def _spans(milliseconds: list[float]) -> list[Span]:
    return [Span(start / 1000, end / 1000) for start, end in pairwise(accumulate(milliseconds, initial=0))]


def _read(image: Image.Image, name: str) -> tuple[list[Photo], dict[str, Any]]:
    with decoding(name):
        count = getattr(image, "n_frames", 1)
        # Pillow's encoders hold every frame at once.
        if count * image.width * image.height > MAX_PIXELS:
            raise ValueError(f"its {count} frames together are past the limit of {MAX_PIXELS // 10**6} megapixels")
        frames, durations = [], []
        timing = {"loop": image.info["loop"]} if "loop" in image.info else {}
        # An animated PNG may begin with a picture that is no part of the animation.
        for index in range(int(image.info.get("default_image", False)), count):
            image.seek(index)
            frames.append(decode(image.copy(), str(image.format)))
            durations.append(image.info.get("duration", 0))
    if any(frame.alpha is not None for frame in frames):
        opaque = np.full(frames[0].pixels.shape[:2], 255, np.uint8)
        frames = [replace(frame, alpha=opaque) if frame.alpha is None else frame for frame in frames]
        # Or each frame would show through the holes in the next.
        timing |= {"disposal": 2} if frames[0].format == "GIF" else {}
    return frames, timing | {"duration": durations}
