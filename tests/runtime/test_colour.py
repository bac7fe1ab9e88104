import io
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from auramask_rt.runtime.colour import SRGB, conversion_to_srgb
from auramask_rt.runtime.photo import read_photo
from tests.helpers import difference

DISPLAY_P3 = {b"rXYZ": (0.5151, 0.2412, -0.0011), b"gXYZ": (0.2920, 0.6922, 0.0419), b"bXYZ": (0.1571, 0.0666, 0.7841)}


def profile_named_srgb(primaries, gamma=None):
    """Some phones call their Display P3 "sRGB EOTF with DCI-P3 Color Gamut"."""
    content = bytearray(ImageCms.ImageCmsProfile(SRGB).tobytes())
    for tag, values in (primaries | ({b"rTRC": (gamma,)} if gamma else {})).items():
        (start,) = struct.unpack_from(">I", content, content.index(tag) + 4)
        first = start + (12 if tag == b"rTRC" else 8)
        struct.pack_into(f">{len(values)}i", content, first, *(round(each * 65536) for each in values))
    return bytes(content)


def by_littlecms(pixels, content):
    return ImageCms.profileToProfile(Image.fromarray(pixels), ImageCms.ImageCmsProfile(io.BytesIO(content)), SRGB)


@pytest.mark.parametrize("gamma", [None, 1.8])
@given(height=st.integers(1, 400), seed=st.integers(0, 99))
def test_any_colour_comes_out_as_from_littlecms(gamma, height, seed):
    noise = np.random.default_rng(seed).integers(0, 256, (height, 300, 3), np.uint8)
    content = profile_named_srgb(DISPLAY_P3, gamma)
    assert difference(conversion_to_srgb(content, "RGB")(noise), by_littlecms(noise, content)).max() <= 2


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_a_profile_is_known_by_its_colours_and_not_by_its_name(astronaut, tmp_path, suffix):
    content, path = profile_named_srgb(DISPLAY_P3), tmp_path / f"a.{suffix}"
    Image.fromarray(astronaut).save(path, icc_profile=content)
    stored = np.asarray(Image.open(path))
    assert difference(read_photo(path).pixels, by_littlecms(stored, content)).mean() < 0.1
    assert difference(read_photo(path).pixels, stored).mean() > 2


def test_srgb_is_left_as_it_is():
    assert conversion_to_srgb(profile_named_srgb({}), "RGB") is None
