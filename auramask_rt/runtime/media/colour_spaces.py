"""Colour spaces that a file states by their numbers, with no ICC profile, and their conversion to sRGB."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

Primaries = tuple[float, ...]
"""The CIE x and y of white, red, green and blue."""

# ITU-T H.273's code points, which HEIC, AVIF, PNG and video all use.
BT709, UNSPECIFIED, BT470BG, SMPTE170M, BT2020, PQ, HLG = 1, 2, 5, 6, 9, 16, 18
D65, P3 = (0.3127, 0.3290), (0.680, 0.320, 0.265, 0.690, 0.150, 0.060)
PRIMARIES: dict[int, Primaries] = {
    BT709: (*D65, 0.640, 0.330, 0.300, 0.600, 0.150, 0.060),
    4: (0.310, 0.316, 0.670, 0.330, 0.210, 0.710, 0.140, 0.080),
    BT470BG: (*D65, 0.640, 0.330, 0.290, 0.600, 0.150, 0.060),
    **dict.fromkeys((SMPTE170M, 7), (*D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070)),
    BT2020: (*D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, *P3),
    12: (*D65, *P3),
    22: (*D65, 0.630, 0.340, 0.295, 0.605, 0.155, 0.077),
}
# Browsers show the other ordinary curves, such as BT.709's, as sRGB.
GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}
BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
# HDR's reference white, from ITU-R BT.2408.
WHITE_NITS = 203
# Light above this share of white is squeezed into what is left, and light above this many whites is cut.
KNEE, BRIGHTEST = 0.6, 4


@dataclass(frozen=True)
class ColourSpace:
    """What a picture's levels mean. The default is sRGB."""

    primaries: Primaries = PRIMARIES[BT709]
    gamma: float | None = None
    """The exponent from levels to light, or None for sRGB's curve."""
    hdr_curve: int | None = None
    """`PQ` or `HLG`, in place of `gamma`."""

    @classmethod
    def from_codes(cls, primaries: int, transfer: int) -> "ColourSpace":
        """Look up H.273's code points. Unknown primaries are BT.2020's for HDR, and else sRGB's."""
        if transfer in (PQ, HLG):
            return cls(PRIMARIES.get(primaries, PRIMARIES[BT2020]), hdr_curve=transfer)
        return cls(PRIMARIES.get(primaries, PRIMARIES[BT709]), GAMMAS.get(transfer))

    def to_srgb(self, pixels: np.ndarray, display_gamma: float | None = None) -> np.ndarray:
        """Convert RGB uint8 or uint16 pixels to uint8 sRGB. HDR is tone-mapped, or it would look washed out.

        Args:
            display_gamma: an exponent to use for the result in place of sRGB's curve, such as video's 2.4.
        """
        return through_light(pixels, *_tables(self, np.iinfo(pixels.dtype).max, display_gamma))


ADOBE_RGB = ColourSpace((*D65, 0.640, 0.330, 0.210, 0.710, 0.150, 0.060), 563 / 256)


def through_light(pixels: np.ndarray, to_light: np.ndarray, matrix: np.ndarray, to_levels: np.ndarray) -> np.ndarray:
    """Look up each level's 16-bit light, mix the channels by `matrix`, and look up the new levels."""
    levels: np.ndarray = cv2.LUT(cv2.transform(cv2.LUT(pixels, to_light), matrix), to_levels)
    return levels


def srgb_tables() -> tuple[np.ndarray, np.ndarray]:
    """Return the tables from sRGB's levels to 16-bit light, and back."""
    to_light, _, to_levels = _tables(ColourSpace(), 255, None)
    return to_light, to_levels


@lru_cache(8)
def _tables(space: ColourSpace, top_level: int, display_gamma: float | None) -> tuple[np.ndarray, ...]:
    signal, light = np.linspace(0, 1, top_level + 1), np.linspace(0, 1, 1 << 16)
    if space.hdr_curve:
        to_light = np.minimum(_nits(signal, space.hdr_curve) / WHITE_NITS / BRIGHTEST, 1)
        light = light * BRIGHTEST
        light = np.where(light < KNEE, light, KNEE + (1 - KNEE) * np.tanh((light - KNEE) / (1 - KNEE)))
    else:
        to_light = _light(signal, space.gamma)
    levels = np.linspace(0, 255, 4096)
    to_levels = np.interp(light, _light(levels / 255, display_gamma), levels)
    matrix = np.linalg.solve(_to_cones(PRIMARIES[BT709]), _to_cones(space.primaries))
    return (to_light * 65535).round().astype(np.uint16), matrix, to_levels.round().astype(np.uint8)


def _light(signal: np.ndarray, gamma: float | None) -> np.ndarray:
    """Without a gamma, by IEC 61966-2-1."""
    return signal**gamma if gamma else np.where(signal <= 0.04045, signal / 12.92, ((signal + 0.055) / 1.055) ** 2.4)


def _nits(signal: np.ndarray, curve: int) -> np.ndarray:
    """By ITU-R BT.2100, on a display of 1,000 nits for HLG."""
    if curve == PQ:
        power = signal ** (1 / 78.84375)
        return 10_000 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (1 / 0.1593017578125)
    scene = np.where(signal < 0.5, signal**2 / 3, (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    return 1000 * scene**1.2


def _to_cones(primaries: Primaries) -> np.ndarray:
    """From RGB to the eye's response, scaled so that white gives 1. That adapts one white to another."""
    x, y = np.reshape(primaries, (4, 2)).T
    cones = BRADFORD @ np.array([x, y, 1 - x - y])
    relative = cones[:, 1:] / cones[:, :1]
    return relative * np.linalg.solve(relative, np.ones(3))
