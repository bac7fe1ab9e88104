import io

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, PngImagePlugin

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


def test_srgb_is_left_as_it_is(astronaut):
    assert conversion_to_srgb(profile_named_srgb({}), "RGB")(astronaut) is astronaut


def linear(levels):
    return np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)


def as_display_p3(pixels):
    profile = ImageCms.ImageCmsProfile(io.BytesIO(profile_named_srgb(DISPLAY_P3)))
    return ImageCms.profileToProfile(Image.fromarray(pixels), SRGB, profile)


def as_pq(pixels):
    """By ITU-R BT.2087 and BT.2100, with white at 203 nits."""
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    power = (linear(pixels / 255) @ to_bt2020.T * 0.0203) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


def save_with_codes(image, path, primaries, transfer):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"cICP", bytes([primaries, transfer, 0, 1]))
    codes = {"color_primaries": primaries, "transfer_characteristics": transfer, "matrix_coefficients": 6}
    image.save(path, pnginfo=chunks, quality=100, subsampling="4:4:4", speed=10, full_range_flag=1, **codes)
    if path.suffix == ".avif":
        path.write_bytes(path.read_bytes().replace(b"nclx\0\x01\0\x0d", b"nclx" + bytes([0, primaries, 0, transfer])))
    return path


@pytest.fixture
def suit(astronaut):
    """Strong orange, and dark enough that tone mapping leaves it alone."""
    return (astronaut[300:396, 100:196] * 0.78).astype(np.uint8)


@pytest.mark.parametrize("suffix", ["heic", "avif", "png"])
def test_display_p3_stated_by_its_code_is_converted(suit, tmp_path, suffix):
    path = save_with_codes(as_display_p3(suit), tmp_path / f"a.{suffix}", 12, 13)
    assert difference(read_photo(path).pixels, suit).mean() < 1.5
    assert difference(as_display_p3(suit), suit).mean() > 5


@pytest.mark.parametrize("suffix", ["heic", "avif", "png"])
def test_pq_stated_by_its_code_is_tone_mapped(suit, tmp_path, suffix):
    path = save_with_codes(
        Image.fromarray((as_pq(suit) * 255).round().astype(np.uint8)), tmp_path / f"a.{suffix}", 9, 16
    )
    assert difference(read_photo(path).pixels, suit).mean() < 3


def test_an_hdr_heic_is_read_with_all_its_bits(tmp_path):
    ramp = np.broadcast_to(np.arange(200, dtype=np.uint8)[:, None], (64, 200, 3))
    stored = pillow_heif.from_bytes("RGB;16", (200, 64), (as_pq(ramp) * 65535).astype(np.uint16).tobytes())
    stored.save(
        tmp_path / "a.hif",
        quality=-1,
        color_primaries=9,
        transfer_characteristics=16,
        matrix_coefficients=9,
        full_range_flag=1,
    )
    pixels = read_photo(tmp_path / "a.hif").pixels
    assert difference(pixels, ramp).max() <= 1
    assert len(np.unique(pixels)) > 1.25 * len(np.unique(Image.open(tmp_path / "a.hif")))


@pytest.mark.parametrize(
    ("space", "index", "is_adobe"), [(0xFFFF, "R03", True), (2, "R98", True), (0xFFFF, "R98", False), (1, "R03", False)]
)
def test_a_cameras_mark_for_adobe_rgb_is_honoured(suit, tmp_path, space, index, is_adobe):
    exif = Image.Exif()
    exif[ExifTags.IFD.Exif] = {ExifTags.Base.ColorSpace: space, ExifTags.IFD.Interop: {1: index}}
    Image.fromarray(suit).save(tmp_path / "a.jpg", exif=exif)
    stored = np.asarray(Image.open(tmp_path / "a.jpg"))
    adobe = {b"rXYZ": (0.6097, 0.3111, 0.0195), b"gXYZ": (0.2053, 0.6257, 0.0609), b"bXYZ": (0.1492, 0.0632, 0.7446)}
    expected = by_littlecms(stored, profile_named_srgb(adobe, 2.2, is_pure_gamma=True)) if is_adobe else stored
    assert difference(read_photo(tmp_path / "a.jpg").pixels, expected).mean() < 0.5


@pytest.mark.parametrize("gamma", [1, 2.2])
def test_a_pngs_gamma_is_honoured(suit, tmp_path, gamma):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", round(100_000 / gamma).to_bytes(4, "big"))
    stored = (linear(suit / 255) * 255).round().astype(np.uint8) if gamma == 1 else suit
    Image.fromarray(stored).save(tmp_path / "a.png", pnginfo=chunks)
    assert difference(read_photo(tmp_path / "a.png").pixels, suit).mean() < 1.5


@pytest.mark.parametrize("suffix", ["jpg", "png"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda _: b"text",
        lambda whole: whole[:200],
        lambda whole: whole.replace(b"rTRC", b"none"),
        lambda whole: whole.replace(b"RGB ", b"\xff\xfe\0\0"),
    ],
)
def test_an_unusable_profile_is_ignored(suit, tmp_path, suffix, damage):
    Image.fromarray(suit).save(path := tmp_path / f"a.{suffix}", icc_profile=damage(profile_named_srgb(DISPLAY_P3)))
    assert np.array_equal(read_photo(path).pixels, Image.open(path))
