import io
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageOps, JpegImagePlugin, PngImagePlugin

from auramask_rt import AurartError
from auramask_rt.runtime.media import headers
from auramask_rt.runtime.media.folders import find_photos
from auramask_rt.runtime.media.headers import FORMATS
from auramask_rt.runtime.media.photo import Photo, decode_frame, read_photo
from auramask_rt.runtime.media.presentation import read_presentation
from auramask_rt.runtime.media.saving import write_photo
from tests.helpers import SAMPLES, difference, public_data
from tests.images import STORED_AS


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
    monkeypatch.setattr(headers, "MAX_PIXELS", 512 * 512 - 1)
    with pytest.raises(AurartError, match="past the limit"):
        read_photo(SAMPLES / "astronaut.jpg")


def test_real_camera_files_come_out_as_one_bare_picture(tmp_path):
    for path in find_photos(public_data("formats")):
        write_photo(read_photo(path), tmp_path / path.name)
        with Image.open(tmp_path / path.name) as written:
            assert getattr(written, "n_frames", 1) == 1, path
            assert not any(written.info.get(key) for key in ("exif", "xmp", "thumbnails", "depth_images")), path


def test_real_jpegs_are_the_same_through_both_decoders():
    for path in (each for each in find_photos(public_data("formats")) if each.suffix in (".jpg", ".mpo")):
        with path.open("rb") as file, Image.open(file) as image:
            by_pillow = decode_frame(image, read_presentation(image, file))
        assert difference(read_photo(path).pixels, by_pillow.pixels).mean() < 0.1, path


def test_a_wide_gamut_photo_keeps_its_colours():
    path = public_data("formats", "IMG_5195.HEIC")
    with Image.open(path) as stored:
        profile = ImageCms.ImageCmsProfile(io.BytesIO(stored.info["icc_profile"]))
        expected = ImageCms.profileToProfile(stored, profile, ImageCms.createProfile("sRGB"))
        assert difference(read_photo(path).pixels, expected).mean() < 0.1 < difference(stored, expected).mean()


def test_pillows_own_size_limit_is_left_as_the_program_set_it(picture, tmp_path, monkeypatch, recwarn):
    assert Image.MAX_IMAGE_PIXELS
    for suffix in ("jpg", "tiff", "webp", "avif", "heic", "png"):
        picture.save(tmp_path / f"a.{suffix}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert all(read_photo(path).pixels.shape == (200, 240, 3) for path in tmp_path.iterdir())
    assert Image.MAX_IMAGE_PIXELS == 1000
    assert not [each for each in recwarn if each.category is Image.DecompressionBombWarning]


@pytest.mark.filterwarnings("ignore:.*EXIF|Truncated")
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize(("header", "is_turned"), [(b"II*\0", True), (b"text", False)])
def test_an_odd_exif_tag_does_not_stop_a_photo(picture, tmp_path, suffix, header, is_turned):
    # An orientation, and a resolution that is text.
    exif = header + struct.pack("<IH HHII HHI4s I", 8, 2, 0x112, 3, 1, 6, 0x11A, 2, 3, b"72", 0)
    picture.save(tmp_path / f"a.{suffix}", exif=b"Exif\0\0" + exif)
    assert difference(read_photo(tmp_path / f"a.{suffix}").pixels, np.rot90(picture, -is_turned)).mean() < 5


def test_a_heic_too_large_for_one_picture_is_written_in_tiles(tmp_path):
    pixels = np.broadcast_to(np.linspace(0, 255, 4201).astype(np.uint8)[:, None], (65, 4201, 3)).copy()
    write_photo(Photo(pixels, "HEIF"), tmp_path / "a.heic")
    with Image.open(tmp_path / "a.heic") as written:
        assert written.info["tiling"]["num_columns"] == 5
        assert difference(written, pixels).mean() < 2


def test_a_photo_that_its_decoder_refuses_is_not_called_something_else(picture, tmp_path):
    picture.save(path := tmp_path / "a.avif")
    path.write_bytes(path.read_bytes().replace(b"ipma", b"ipco"))
    with pytest.raises(AurartError, match=r"a\.avif: .*this AVIF file is damaged"):
        read_photo(path)
