import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from auramask_rt.runtime.media.colour import SRGB, conversion_to_srgb
from auramask_rt.runtime.media.photo import read_photo
from tests.helpers import difference
from tests.profiles import DISPLAY_P3, profile_named_srgb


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
