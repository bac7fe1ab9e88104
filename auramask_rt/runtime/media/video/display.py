"""Draws a decoded frame as a player does: cropped, with square pixels, upright, opaque, in 8-bit RGB."""

import io
import re
import struct
from fractions import Fraction

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.media.colour_spaces import ColourSpace
from auramask_rt.runtime.media.presentation import turned
from auramask_rt.runtime.media.transparency import best_background, flattened
from auramask_rt.runtime.media.video.reader import check_frame_size, fraction

# ITU-R BT.1886's, by which ordinary video is shown.
VIDEO_GAMMA = 2.4
# The EXIF orientation that does what a display matrix does, by the signs of its entries a, b, c and d.
ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}


class Display:
    """A player's window for one video track. It takes the size of the first frame, made even.

    A later frame of another shape is fitted whole into the window, between black bars.
    """

    def __init__(self, stream: av.VideoStream, name: str) -> None:
        self._stream, self._name = stream, name
        self._reformatter = VideoReformatter()
        self._margins = stated_margins(stream)
        self._aspect, self._coded_aspect = fraction(stream.sample_aspect_ratio), Fraction(0)
        self._orientation = 1
        self._background: int | None = None
        self._size: tuple[int, int] | None = None

    def __call__(self, frame: av.VideoFrame) -> np.ndarray:
        if frame.key_frame or not self._size:
            self._read_geometry(frame)
        pixels = self._cropped(self._rgb(frame))
        height, width = pixels.shape[:2]
        # The short side of each pixel stays, so that no detail is lost.
        width, height = round(width * max(self._aspect, 1)), round(height / min(self._aspect, 1))
        check_frame_size(width * height, self._name)
        pixels = turned(_resized(pixels, width, height), self._orientation)
        self._size = self._size or even_size(pixels)
        return fitted(pixels, *self._size)

    def _read_geometry(self, frame: av.VideoFrame) -> None:
        # `frame.rotation` would lose a mirroring.
        if matrix := frame.side_data.get("DISPLAYMATRIX"):
            a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
            corners = (0, b, c, 0) if abs(b) > abs(a) else (a, 0, 0, d)
            self._orientation = ORIENTATIONS.get(tuple(np.sign(corners)), 1)
        # The container's word on the pixels' shape counts, until the stream changes it.
        coded_aspect = fraction(self._stream.codec_context.sample_aspect_ratio)
        if self._coded_aspect and coded_aspect != self._coded_aspect:
            self._aspect = coded_aspect
        self._coded_aspect = coded_aspect

    def _rgb(self, frame: av.VideoFrame) -> np.ndarray:
        space = ColourSpace.from_codes(frame.color_primaries, frame.color_trc)
        pixels = self._converted(frame, "rgb48le" if space.hdr_curve else "rgb24")
        pixels = space.to_srgb(pixels, VIDEO_GAMMA) if space.hdr_curve else pixels
        # An AVI's fourth channel is often just padding.
        if self._stream.container.format.name == "avi" or not _has_alpha(frame.format):
            return pixels
        alpha = np.ascontiguousarray(self._converted(frame, "rgba")[..., 3])
        if self._background is None:
            self._background = best_background([(pixels, alpha)])
        return flattened(pixels, alpha, self._background)

    def _converted(self, frame: av.VideoFrame, layout: str) -> np.ndarray:
        return self._reformatter.reformat(frame, format=layout, threads=1).to_ndarray()

    def _cropped(self, pixels: np.ndarray) -> np.ndarray:
        top, bottom, left, right = self._margins
        pixels = pixels[top : -bottom or None, left : -right or None]
        if not pixels.size:
            raise AurartError(f"{self._name}: its crop lies outside its picture")
        return pixels


def even_size(pixels: np.ndarray) -> tuple[int, int]:
    """Return a picture's width and height, rounded down to even numbers. Phones play no other sizes."""
    return max(pixels.shape[1] // 2 * 2, 2), max(pixels.shape[0] // 2 * 2, 2)


def fitted(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    """Return a picture at this size: without its odd last row or column, or else scaled to fit between black bars."""
    rows, columns = pixels.shape[:2]
    if rows - height in (0, 1) and columns - width in (0, 1):
        return np.ascontiguousarray(pixels[:height, :width])
    scale = min(width / columns, height / rows)
    columns, rows = max(round(columns * scale), 1), max(round(rows * scale), 1)
    window, top, left = np.zeros((height, width, 3), np.uint8), (height - rows) // 2, (width - columns) // 2
    window[top : top + rows, left : left + columns] = _resized(pixels, columns, rows)
    return window


def stated_margins(stream: av.VideoStream) -> tuple[int, ...]:
    """Return how many pixels players cut off at the top, bottom, left and right: MP4's clean aperture, MKV's crop."""
    if hasattr(stream.codec_context, "coded_side_data"):
        return struct.unpack("<4I", stream.codec_context.coded_side_data.get("frame_cropping", bytes(16)))
    return _margins_from_header(stream)


def _margins_from_header(stream: av.VideoStream) -> tuple[int, ...]:
    """PyAV 17, the last for Python 3.10, doesn't show the crop. But it writes it into a copy's Matroska header."""
    header = io.BytesIO()
    with av.open(header, "w", "matroska", container_options={"fflags": "+bitexact", "write_crc32": "0"}) as copy:
        if stream.codec_context.codec.canonical_name not in ("h264", "hevc", "av1", "vp8", "vp9", "mpeg4", "prores"):
            return 0, 0, 0, 0
        copy.add_stream_from_template(stream, opaque=True)
        copy.start_encoding()
    # PixelCropTop, -Bottom, -Left and -Right: an identifier, a length and a number.
    elements = re.findall(rb"\x54([\xaa\xbb\xcc\xdd])(?:\x81(.)|\x82(..))", header.getvalue(), re.DOTALL)
    margins = {side: int.from_bytes(short + long, "big") for side, short, long in reversed(elements)}
    return tuple(margins.get(side, 0) for side in (b"\xbb", b"\xaa", b"\xcc", b"\xdd"))


def _has_alpha(layout: av.VideoFormat) -> bool:
    return layout.has_palette or any(component.is_alpha for component in layout.components)


def _resized(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    if pixels.shape[:2] == (height, width):
        return pixels
    return cv2.resize(
        pixels, (width, height), interpolation=cv2.INTER_AREA if height < len(pixels) else cv2.INTER_CUBIC
    )
