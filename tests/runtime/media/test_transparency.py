import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageSequence

from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.media.opening import open_media
from tests.helpers import difference
from tests.images import colour_to_alpha, cut_out, on_background

FACE = np.s_[85:150, 90:155]


@pytest.fixture(scope="module")
def portrait(astronaut):
    return np.ascontiguousarray(astronaut[:240, 100:340])


def grey(pixels):
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def ink(level, alpha):
    return np.dstack([np.full((*alpha.shape, 3), level), alpha]).astype(np.uint8)


def beside_a_solid_photo(rgba):
    return np.hstack([rgba, np.full((len(rgba), 400, 4), (40, 90, 160, 255), np.uint8)])


def encoded(frames, file_format="PNG"):
    first, *rest = map(Image.fromarray, frames)
    first.save(
        file := io.BytesIO(),
        file_format,
        save_all=True,
        append_images=rest,
        lossless=True,
        disposal=2 * (file_format == "GIF"),
    )
    return file.getvalue()


def copy_of(content):
    with open_media(content) as still:
        still.write(still.pixels, file := io.BytesIO())
        return still.pixels, Image.open(file)


DRAWN_IN_ALPHA = {
    "white to alpha": lambda pixels: colour_to_alpha(pixels, (255, 255, 255)),
    "black to alpha": lambda pixels: colour_to_alpha(pixels, (0, 0, 0)),
    "grey to alpha": lambda pixels: colour_to_alpha(pixels, (128, 128, 128)),
    "green to alpha": lambda pixels: colour_to_alpha(pixels, (0, 200, 0)),
    "black ink": lambda pixels: ink(0, 255 - grey(pixels)),
    "white ink": lambda pixels: ink(255, grey(pixels)),
    "dithered": lambda pixels: ink(255, np.asarray(Image.fromarray(pixels).convert("1")) * 255),
    "stencil": lambda pixels: ink(255, (grey(pixels) > 150) * 255),
    "narrow range": lambda pixels: ink(0, 230 - grey(pixels) // 10),
    "nearly clear": lambda pixels: np.dstack([pixels, np.full(pixels.shape[:2], 12, np.uint8)]),
}


@pytest.mark.parametrize("in_a_corner", [False, True])
@pytest.mark.parametrize("kind", DRAWN_IN_ALPHA)
def test_no_copy_keeps_an_alpha_channel_that_draws_a_face(portrait, kind, in_a_corner):
    rgba = DRAWN_IN_ALPHA[kind](portrait)
    rgba = beside_a_solid_photo(rgba) if in_a_corner else rgba
    pixels, copy = copy_of(encoded([rgba]))
    assert copy.mode == "RGB"
    assert np.array_equal(copy, pixels)
    assert min(difference(pixels, on_background(rgba, each)).max() for each in ("white", "black", "grey")) <= 1


@pytest.mark.parametrize(("kind", "background"), [("white to alpha", "white"), ("white ink", "black")])
@pytest.mark.parametrize("file_format", ["PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_the_face_is_protected_on_the_background_that_shows_it(portrait, kind, background, file_format):
    rgba = DRAWN_IN_ALPHA[kind](portrait)
    pixels, copy = copy_of(encoded([rgba], file_format))
    assert not copy.has_transparency_data
    assert difference(pixels, on_background(rgba, background)).mean() < 6
    assert Detector()(pixels)


@pytest.mark.parametrize("softness", [0, 1.5])
def test_a_cut_out_keeps_its_outline_and_not_what_is_outside_it(portrait, softness):
    rgba = cut_out(portrait, softness)
    copy = np.asarray(copy_of(encoded([rgba]))[1])
    assert np.array_equal(copy[..., 3], rgba[..., 3])
    assert np.array_equal(copy[rgba[..., 3] > 0], rgba[rgba[..., 3] > 0])
    assert not copy[rgba[..., 3] == 0].any()


def test_a_faint_pattern_in_a_cut_outs_alpha_is_erased(portrait):
    rgba = cut_out(portrait)
    rgba[..., 3] = np.where(rgba[..., 3], 255 - grey(portrait) // 40, grey(portrait) // 40)
    copy = np.asarray(copy_of(encoded([rgba]))[1])
    assert (copy[FACE][..., 3] == 255).all()
    assert not copy[:25, :25].any()


def test_what_is_drawn_outside_a_cut_out_is_not_shown(portrait):
    with open_media(encoded([cut_out(portrait, 1.5)])) as still:
        still.write(255 - still.pixels, file := io.BytesIO())
        assert difference(still.as_shown(255 - still.pixels), on_background(Image.open(file), "white")).max() <= 1


@pytest.mark.parametrize("file_format", ["PNG", "WEBP", "GIF"])
@pytest.mark.parametrize("last", ["cut-out", "dithered"])
def test_one_frame_that_draws_a_face_flattens_a_whole_animation(portrait, file_format, last):
    frames = [cut_out(np.roll(portrait, index, axis=1)) for index in range(3)]
    frames += [DRAWN_IN_ALPHA[last](portrait)] if last in DRAWN_IN_ALPHA else []
    with open_media(encoded(frames, file_format)) as clip:
        clip.rewrite(lambda pictures: pictures, file := io.BytesIO())
    alphas = [np.asarray(each.convert("RGBA"))[..., 3] for each in ImageSequence.Iterator(Image.open(file))]
    assert np.array_equal(alphas, [frame[..., 3] | (255 if last == "dithered" else 0) for frame in frames])


def test_a_face_that_was_in_the_alpha_is_changed_on_every_background(portrait, protector, tmp_path):
    (tmp_path / "a.png").write_bytes(encoded([DRAWN_IN_ALPHA["black ink"](portrait)]))
    protector.protect_file(tmp_path / "a.png", tmp_path / "b.png")
    on_white, on_black = (on_background(Image.open(tmp_path / "b.png"), each) for each in ("white", "black"))
    assert np.array_equal(on_white, on_black)
    assert difference(on_white, protector.look(np.dstack([grey(portrait)] * 3)))[FACE].mean() > 4
