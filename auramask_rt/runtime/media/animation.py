"""A copy of an animated GIF, WebP, PNG or AVIF with other pixels, and the same timing."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from auramask_rt.runtime.media.photo import MAX_PIXELS, Photo, decode, open_image
from auramask_rt.runtime.media.saving import as_image, save_photo


def is_animation(image: Image.Image) -> bool:
    """The further pictures of an MPO, a HEIC or a TIFF are not shown in turn, and are left behind."""
    return image.format in ("GIF", "WEBP", "PNG", "AVIF") and getattr(image, "is_animated", False)


def rewrite_animation(
    source: Path, target: Path, change: Callable[[Iterable[np.ndarray]], Iterable[np.ndarray]]
) -> None:
    """`change` gives one picture for each that it takes, in order."""
    frames, timing = _read(source)

    def changed() -> Iterator[Photo]:
        for pixels, frame in zip(change([frame.pixels for frame in frames]), frames, strict=True):
            yield replace(frame, pixels=pixels)

    first, *rest = changed()
    save_photo(first, target, save_all=True, append_images=[as_image(frame) for frame in rest], **timing)


def _read(path: Path) -> tuple[list[Photo], dict[str, Any]]:
    with open_image(path) as image:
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
