"""An open animated GIF, WebP, PNG or AVIF."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Any, BinaryIO

from PIL import Image

from auramask_rt.runtime.media.clip import Change, Clip, Frame, Span, Target
from auramask_rt.runtime.media.dates import photo_capture_time
from auramask_rt.runtime.media.headers import MAX_PIXELS, decoding, size_limit, usual_suffix
from auramask_rt.runtime.media.photo import Photo, decode_frame, with_safe_alpha
from auramask_rt.runtime.media.presentation import read_presentation
from auramask_rt.runtime.media.saving import as_image, save_photo
from auramask_rt.runtime.progress import tracked


def is_animation(image: Image.Image) -> bool:
    """Tell whether an image has frames that are shown in turn, unlike the further pictures of a HEIC or a TIFF."""
    with size_limit():
        return image.format in ("GIF", "WEBP", "PNG", "AVIF") and getattr(image, "is_animated", False)


class Animation(Clip):
    """An open animated GIF, WebP, PNG or AVIF, from `open_media`. Its frames are held in memory together."""

    def __init__(self, image: Image.Image, file: BinaryIO, name: str, *, keep_dates: bool = False) -> None:
        self._image, self._file, self.name, self.suffix = image, file, name, usual_suffix(image)
        self._loop = {"loop": image.info["loop"]} if "loop" in image.info else {}
        self._keep_dates = keep_dates
        self._photos: list[Photo] = []
        self._milliseconds: list[float] = []

    def frames(self) -> Iterator[Frame]:
        self._decode()
        return map(Frame, (photo.pixels for photo in self._photos), self._spans())

    def rewrite(self, change: Change, target: Target) -> list[Span]:
        self._decode()
        changed = tracked(change([photo.pixels for photo in self._photos]), self.short_name, len(self._photos))
        first, *rest = (replace(photo, pixels=pixels) for pixels, photo in zip(changed, self._photos, strict=True))
        options: dict[str, Any] = {"duration": self._milliseconds, **self._loop}
        if first.format == "GIF" and first.alpha is not None:
            options["disposal"] = 2  # or each frame would show through the holes in the next
        first = replace(first, taken=photo_capture_time(self._image) if self._keep_dates else None)
        save_photo(first, target, save_all=True, append_images=[as_image(frame) for frame in rest], **options)
        return self._spans()

    def _spans(self) -> list[Span]:
        # Browsers show a frame of 10 ms or less for 100 ms.
        ends = accumulate((each if each > 10 else 100 for each in self._milliseconds), initial=0)
        return [Span(start / 1000, end / 1000) for start, end in pairwise(ends)]

    def _decode(self) -> None:
        if self._photos:
            return
        image, photos, milliseconds = self._image, [], []
        with decoding(self.name):
            shown, (width, height) = read_presentation(image, self._file), image.size
            with size_limit():
                count = getattr(image, "n_frames", 1)
            if image.format == "GIF":
                # A later frame can reach past the picture. Pillow grows to hold it, but viewers cut it off.
                shown = replace(shown, crop=(slice(height), slice(width)))
            # An animated PNG may begin with a picture that is no part of the animation.
            for index in range(int(image.info.get("default_image", False)), count):
                with size_limit():
                    image.seek(index)
                if count * image.width * image.height > MAX_PIXELS:
                    limit = f"{MAX_PIXELS // 10**6} megapixels"
                    raise ValueError(f"its {count} frames together are past the limit of {limit}")
                photos.append(decode_frame(image, shown))
                milliseconds.append(image.info.get("duration", 0))
            self._photos, self._milliseconds = with_safe_alpha(photos), milliseconds
