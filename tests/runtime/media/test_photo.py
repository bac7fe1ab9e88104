import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageOps, JpegImagePlugin, PngImagePlugin

from auramask_rt import AurartError
from auramask_rt.runtime.media import photo as photo_module
from auramask_rt.runtime.media.folders import find_photos
from auramask_rt.runtime.media.photo import FORMATS, decode, read_photo
from auramask_rt.runtime.media.saving import write_photo
from tests.helpers import SAMPLES, difference, public_data

STORED_AS = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_90",
    7: "TRANSVERSE",
    8: "ROTATE_270",
}


@pytest.fixture
def picture(astronaut):
    return Image.fromarray(astronaut[:200, 100:340])


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "avif"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_exif_rotation_is_honoured(picture, tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    picture.transpose(Image.Transpose[STORED_AS[orientation]]).save(tmp_path / f"a.{suffix}", exif=exif)
    assert difference(read_photo(tmp_path / f"a.{suffix}").pixels, picture).mean() < 5


@pytest.mark.parametrize("file_format", FORMATS)
def test_the_format_is_kept_and_the_metadata_is_not(picture, tmp_path, file_format):
    exif, text = Image.Exif(), PngImagePlugin.PngInfo()
    exif[ExifTags.Base.Artist] = "PRIVATE"
    text.add_text("Author", "PRIVATE")
    picture.save(tmp_path / "in.jpg", file_format, exif=exif.tobytes(), xmp=b"PRIVATE", comment="PRIVATE", pnginfo=text)
    assert (b"PRIVATE" in (tmp_path / "in.jpg").read_bytes()) == (file_format != "BMP")
    write_photo(read_photo(tmp_path / "in.jpg"), tmp_path / "out.jpg")
    assert b"PRIVATE" not in (tmp_path / "out.jpg").read_bytes()
    with Image.open(tmp_path / "out.jpg") as written:
        assert written.format == file_format
        assert difference(written.convert("RGB"), picture).mean() < 5


def test_an_mpos_second_picture_is_dropped(picture, tmp_path):
    picture.save(tmp_path / "in.jpg", "MPO", save_all=True, append_images=[picture])
    write_photo(read_photo(tmp_path / "in.jpg"), tmp_path / "out.jpg")
    assert (tmp_path / "out.jpg").read_bytes().count(b"\xff\xd8\xff") == 1


@pytest.mark.parametrize(("mode", "suffix"), [("L", "jpg"), ("CMYK", "jpg"), ("P", "png"), ("LA", "png"), ("1", "png")])
def test_other_modes_become_rgb(picture, tmp_path, mode, suffix):
    picture.convert(mode).save(tmp_path / f"a.{suffix}")
    assert difference(read_photo(tmp_path / f"a.{suffix}").pixels, picture.convert(mode).convert("RGB")).mean() < 4


def test_sixteen_bit_grey_is_scaled_not_clipped(picture, tmp_path):
    grey = np.asarray(ImageOps.grayscale(picture))
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "a.png")
    assert np.array_equal(read_photo(tmp_path / "a.png").pixels[..., 1], grey)


def test_a_profile_for_another_colour_space_is_passed_over(picture, tmp_path):
    picture.save(tmp_path / "a.png", icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes())
    assert np.array_equal(read_photo(tmp_path / "a.png").pixels, picture)


def test_alpha_is_kept_and_what_it_hides_is_not(picture, tmp_path):
    alpha = np.full(picture.size[::-1], 200, np.uint8)
    alpha[:100] = 0
    picture.putalpha(Image.fromarray(alpha))
    picture.save(tmp_path / "in.png")
    write_photo(read_photo(tmp_path / "in.png"), tmp_path / "out.png")
    written = np.asarray(Image.open(tmp_path / "out.png"))
    assert not written[:100].any()
    assert np.array_equal(written[100:], np.asarray(picture)[100:])


@pytest.mark.parametrize("length", [0, 3, 200, 20_000, -300])
def test_a_cut_file_is_refused_by_name(tmp_path, length):
    (tmp_path / "cut.jpg").write_bytes((SAMPLES / "astronaut.jpg").read_bytes()[:length])
    with pytest.raises(AurartError, match=r"cut\.jpg: "):
        read_photo(tmp_path / "cut.jpg")


@pytest.mark.parametrize("suffix", ["tiff", "heic"])
def test_further_pages_are_left_behind(picture, protector, tmp_path, suffix):
    picture.save(tmp_path / f"a.{suffix}", save_all=True, append_images=[ImageOps.mirror(picture)])
    protector.protect_file(tmp_path / f"a.{suffix}", tmp_path / f"b.{suffix}")
    assert Image.open(tmp_path / f"b.{suffix}").n_frames == 1


@given(st.integers(30, 100), st.sampled_from([0, 2]))
def test_a_jpeg_is_saved_as_well_as_it_came(astronaut, tmp_path_factory, quality, subsampling):
    source = tmp_path_factory.mktemp("jpeg") / "a.jpg"
    Image.fromarray(astronaut[:64, :64]).save(source, quality=quality, subsampling=subsampling)
    write_photo(read_photo(source), source.with_name("b.jpg"))
    assert read_photo(source.with_name("b.jpg")).quality == pytest.approx(max(quality, 50), abs=1)
    assert JpegImagePlugin.get_sampling(Image.open(source.with_name("b.jpg"))) == subsampling


def test_a_picture_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(photo_module, "MAX_PIXELS", 512 * 512 - 1)
    with pytest.raises(AurartError, match="512x512 is past the limit"):
        read_photo(SAMPLES / "astronaut.jpg")


def test_real_camera_files_come_out_as_one_bare_picture(tmp_path):
    for path in find_photos(public_data("formats")):
        write_photo(read_photo(path), tmp_path / path.name)
        with Image.open(tmp_path / path.name) as written:
            assert getattr(written, "n_frames", 1) == 1, path
            assert not any(written.info.get(key) for key in ("exif", "xmp", "thumbnails", "depth_images")), path


def test_real_jpegs_are_the_same_through_both_decoders():
    for path in (each for each in find_photos(public_data("formats")) if each.suffix in (".jpg", ".mpo")):
        assert difference(read_photo(path).pixels, decode(Image.open(path), "JPEG").pixels).mean() < 0.1, path


def test_a_wide_gamut_photo_keeps_its_colours():
    path = public_data("formats", "IMG_5195.HEIC")
    with Image.open(path) as stored:
        profile = ImageCms.ImageCmsProfile(io.BytesIO(stored.info["icc_profile"]))
        expected = ImageCms.profileToProfile(stored, profile, ImageCms.createProfile("sRGB"))
        assert difference(read_photo(path).pixels, expected).mean() < 0.1 < difference(stored, expected).mean()
