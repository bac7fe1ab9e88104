"""An open photo."""

from dataclasses import replace
from typing import BinaryIO

import numpy as np
from PIL import Image

from auramask_rt.runtime.media.clip import Target
from auramask_rt.runtime.media.dates import photo_capture_time
from auramask_rt.runtime.media.headers import decoding, usual_suffix
from auramask_rt.runtime.media.photo import Photo, decode_photo
from auramask_rt.runtime.media.saving import save_photo
from auramask_rt.runtime.media.transparency import WHITE, flattened


class Still:
    """An open photo, from `open_media`.

    Attributes:
        name: what errors call the file.
        suffix: the usual suffix of the format that `write` writes, such as ".jpg".
        format: that format, as Pillow names it.
        stored_size: the width and the height in its header, before any turn or crop.
    """

    def __init__(self, image: Image.Image, file: BinaryIO, name: str, *, keep_dates: bool = False) -> None:
        self._image, self._file, self.name, self._keep_dates = image, file, name, keep_dates
        self.format, self.suffix = str(image.format), usual_suffix(image)
        self.stored_size = image.size
        self._decoded: Photo | None = None

    @property
    def pixels(self) -> np.ndarray:
        """The picture as a viewer shows it: upright, cropped, sRGB, uint8, of shape (height, width, 3).

        A cut-out is opaque over every face, and its clear parts are white here. Any other transparency is flattened.
        """
        return self._photo.pixels

    def as_shown(self, pixels: np.ndarray) -> np.ndarray:
        """Return what a viewer will see of changed `pixels`: a cut-out's transparent parts turn white again."""
        return pixels if self._photo.alpha is None else flattened(pixels, self._photo.alpha, WHITE)

    def write(self, pixels: np.ndarray, target: Target, *, opaque: bool = False) -> None:
        """Write `pixels` in this photo's format, without its metadata. A failed write raises `OSError`.

        A cut-out keeps its transparency unless `opaque` is set, as it must be if `pixels` is cropped or resized.
        """
        alpha = None if opaque else self._photo.alpha
        save_photo(replace(self._photo, pixels=pixels, alpha=alpha), target)

    @property
    def _photo(self) -> Photo:
        # Before Python 3.12, `cached_property` would let only one thread decode at a time.
        if self._decoded is None:
            with decoding(self.name):
                taken = photo_capture_time(self._image) if self._keep_dates else None
                self._decoded = replace(decode_photo(self._image, self._file), taken=taken)
            self._image.close()  # frees Pillow's own copy of the pixels
        return self._decoded
