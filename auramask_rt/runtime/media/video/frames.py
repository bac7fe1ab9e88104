"""From a decoded frame to upright 8-bit RGB."""

from functools import cache

import cv2
import numpy as np
from av import VideoFrame
from av.video.reformatter import VideoReformatter

# ITU-T H.273's code points.
BT709, UNSPECIFIED, BT470BG, SMPTE170M, PQ, HLG = 1, 2, 5, 6, 16, 18
# From ITU-R BT.2087's inverse and BT.2408.
BT2020_TO_BT709 = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])
WHITE_NITS = 203
# Light above this share of white is squeezed into what is left, and light above this many whites is cut.
KNEE, BRIGHTEST = 0.6, 4


class Upright:
    """Gives every frame the size and the turn of the first. A stream may change its size midway."""

    def __init__(self, first: VideoFrame) -> None:
        self._size = first.width, first.height
        self._reformatter = VideoReformatter()
        self.is_hdr = first.color_trc in (PQ, HLG)
        # `frame.rotation` would lose a mirroring.
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist() if matrix else (1, 0, 0, 0, 1)
        self.is_transposed = abs(b) > abs(a)
        self._across, self._down = (-1 if each < 0 else 1 for each in ((c, b) if self.is_transposed else (a, d)))
        self.width, self.height = self._size[::-1] if self.is_transposed else self._size

    def __call__(self, frame: VideoFrame) -> np.ndarray:
        layout = "rgb48le" if self.is_hdr else "rgb24"
        pixels: np.ndarray = self._reformatter.reformat(frame, *self._size, layout, threads=1).to_ndarray()
        pixels = _tone_mapped(pixels, frame.color_trc) if self.is_hdr else pixels
        pixels = cv2.transpose(pixels) if self.is_transposed else pixels
        pixels = cv2.flip(pixels, 1) if self._across < 0 else pixels
        return cv2.flip(pixels, 0) if self._down < 0 else pixels


def _tone_mapped(pixels: np.ndarray, transfer: int) -> np.ndarray:
    """Looks and defenses are made for ordinary pictures, and HDR's raw levels look washed out."""
    to_light, to_levels = _curves(transfer)
    light: np.ndarray = cv2.transform(to_light.take(pixels), BT2020_TO_BT709)
    return to_levels.take(light)


@cache
def _curves(transfer: int) -> tuple[np.ndarray, np.ndarray]:
    """From 16-bit signal to 16-bit light by ITU-R BT.2100, and from that light to 8-bit levels."""
    signal = np.linspace(0, 1, 1 << 16)
    if transfer == PQ:
        power = signal ** (1 / 78.84375)
        nits = 10_000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
    else:
        scene = np.where(signal < 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
        nits = 1000 * scene**1.2
    light = signal * BRIGHTEST
    shown = np.where(light < KNEE, light, KNEE + (1 - KNEE) * np.tanh((light - KNEE) / (1 - KNEE)))
    to_light = np.minimum(nits / WHITE_NITS / BRIGHTEST, 1) * 65535
    return to_light.round().astype(np.uint16), (shown ** (1 / 2.4) * 255).round().astype(np.uint8)
