"""Colour profiles, made from LittleCMS's own sRGB."""

import struct

from PIL import ImageCms

from auramask_rt.runtime.media.colour import SRGB

DISPLAY_P3 = {b"rXYZ": (0.5151, 0.2412, -0.0011), b"gXYZ": (0.2920, 0.6922, 0.0419), b"bXYZ": (0.1571, 0.0666, 0.7841)}


def profile_named_srgb(primaries, gamma=None, is_pure_gamma=False):
    """Some phones call their Display P3 "sRGB EOTF with DCI-P3 Color Gamut"."""
    content = bytearray(ImageCms.ImageCmsProfile(SRGB).tobytes())
    for tag, values in (primaries | ({b"rTRC": (gamma,)} if gamma else {})).items():
        (start,) = struct.unpack_from(">I", content, content.index(tag) + 4)
        first = start + (12 if tag == b"rTRC" else 8)
        struct.pack_into(f">{len(values)}i", content, first, *(round(each * 65536) for each in values))
        if tag == b"rTRC" and is_pure_gamma:
            struct.pack_into(">H", content, start + 8, 0)
    return bytes(content)
