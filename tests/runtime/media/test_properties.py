"""A copy shows what its original showed. Each input is built from a known picture, and decoded by other code."""

import io
from fractions import Fraction
from itertools import product

import av
import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageSequence

from auramask_rt.runtime.media.opening import open_media
from tests.helpers import difference
from tests.images import cropped_avif, cut_out, on_background, padded, stored_for
from tests.videos import played_by_opencv, remuxed, state_crop, write_clip

orientations = st.integers(1, 8)
margins = st.tuples(*[st.integers(0, 10).map(lambda half: 2 * half)] * 4)
# Each orientation's display matrix, as its entries a, b, c and d.
MATRICES = {
    1: (1, 0, 0, 1), 2: (-1, 0, 0, 1), 3: (-1, 0, 0, -1), 4: (1, 0, 0, -1),
    5: (0, 1, 1, 0), 6: (0, 1, -1, 0), 7: (0, -1, -1, 0), 8: (0, -1, 1, 0),
}  # fmt: skip
VIDEOS = [
    *product(("mp4", "mov", "mkv", "mts"), ["libx264"], ("yuv420p", "yuvj420p", "yuv444p", "yuv420p10le")),
    ("webm", "libvpx-vp9", "yuv420p"),
    ("mkv", "ffv1", "bgr0"),
    ("mov", "prores", "yuv422p10le"),
    ("avi", "mjpeg", "yuvj422p"),
    ("avi", "mpeg4", "yuv420p"),
    ("avi", "libx264", "yuv420p"),
    ("3gp", "mpeg4", "yuv420p"),
]  # fmt: skip


@st.composite
def pictures(draw, step=1):
    """Smooth, so that lossy formats keep it, and unlike any turn or shift of itself."""
    height, width = (draw(st.integers(48 // step, 96 // step)) * step for _ in range(2))
    colours = np.random.default_rng(draw(st.integers(0, 999))).integers(50, 206, (3, 3, 3), np.uint8)
    return cv2.resize(colours, (width, height))


def exif_of(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif.tobytes()


def copied_still(content):
    with open_media(content) as still:
        still.write(still.pixels, file := io.BytesIO())
    copy = Image.open(file)
    assert copy.getexif().get(ExifTags.Base.Orientation, 1) == 1
    return np.asarray(copy.convert("RGBA"))


def copied_video(source):
    with open_media(source) as clip:
        spans = clip.rewrite(lambda frames: frames, target := source.with_name(f"copy{clip.suffix}"))
    with av.open(str(target)) as container:
        stream = container.streams.video[0]
        assert (stream.codec_context.pix_fmt, float(stream.sample_aspect_ratio or 1)) == ("yuv420p", 1)
    assert np.allclose(np.diff([span.start for span in spans]), 1 / 30, atol=0.002)
    return played_by_opencv(target)


@settings(max_examples=80)
@given(
    pictures(),
    orientations,
    st.sampled_from(
        [("JPEG", mode) for mode in ("RGB", "L", "CMYK")]
        + [(name, mode) for name in ("PNG", "TIFF") for mode in ("RGB", "RGBA", "L", "LA", "P")]
        + [(name, mode) for name in ("WEBP", "AVIF", "HEIF") for mode in ("RGB", "RGBA")]
    ),
    st.sampled_from(["white", "black", "red"]),
)
def test_a_photo_of_any_format_mode_and_turn(picture, orientation, kind, background):
    file_format, mode = kind

    def in_mode(rgba):
        return Image.fromarray(rgba if "A" in mode else rgba[..., :3]).convert(mode, palette=Image.Palette.ADAPTIVE)

    stored = in_mode(stored_for(orientation, cut_out(picture, 1)))
    stored.save(
        file := io.BytesIO(),
        file_format,
        exif=exif_of(orientation),
        **({} if file_format == "TIFF" else {"quality": 95}),
    )
    shown = on_background(copied_still(file.getvalue()), background)
    assert difference(shown, on_background(in_mode(cut_out(picture, 1)).convert("RGBA"), background)).mean() < 4


@given(pictures(), orientations, margins, st.booleans())
def test_an_avif_with_any_crop_and_turn(picture, orientation, margins, has_alpha):
    # libavif would want a turned alpha channel to state the crop too, which `cropped_avif` can't do.
    picture, orientation = (cut_out(picture), 1) if has_alpha else (picture, orientation)
    content = cropped_avif([stored_for(orientation, picture)], margins, exif=exif_of(orientation))
    assert difference(on_background(copied_still(content), "red"), on_background(picture, "red")).mean() < 4


@settings(max_examples=8)
@given(pictures(), margins)
def test_an_animated_avif_with_any_crop(picture, margins):
    with open_media(cropped_avif([picture, 255 - picture], margins)) as clip:
        clip.rewrite(lambda frames: frames, file := io.BytesIO())
    frames = [np.asarray(frame) for frame in ImageSequence.Iterator(Image.open(file))]
    assert difference(frames, [picture, 255 - picture]).mean() < 4


@settings(max_examples=60)
@given(pictures(), st.sampled_from(VIDEOS))
def test_a_video_of_any_container_pixel_format_and_size(tmp_path_factory, picture, kind):
    suffix, codec, layout = kind
    even = np.s_[: len(picture) // 2 * 2, : picture.shape[1] // 2 * 2]
    frames = [(picture if layout in ("yuv444p", "bgr0") else picture[even]) + 6 * index for index in range(5)]
    source = write_clip(tmp_path_factory.mktemp("clip") / f"a.{suffix}", frames, codec=codec, layout=layout, sound=None)
    assert difference(copied_video(source), [frame[even] for frame in frames]).mean(axis=(1, 2, 3)).max() < 5


@settings(max_examples=40)
@given(
    pictures(4),
    orientations,
    margins,
    st.sampled_from([(1, 1), (2, 1), (1, 2)]),
    st.sampled_from(["mov", "mp4", "mkv"]),
)
def test_a_video_with_any_crop_turn_and_pixel_shape(tmp_path_factory, picture, orientation, margins, pixel, suffix):
    def prepare(stream):
        a, b, c, d = (each << 16 for each in MATRICES[orientation])
        stream.set_display_matrix([a, b, 0, c, d, 0, 0, 0, 1 << 30])
        stream.codec_context.sample_aspect_ratio = Fraction(*pixel)

    stored = padded(cv2.resize(stored_for(orientation, picture), None, fx=1 / pixel[0], fy=1 / pixel[1]), margins)
    source = tmp_path_factory.mktemp("clip") / ("a.mov" if suffix == "mov" else "a.mp4")
    state_crop(write_clip(source, [stored] * 3, layout="yuv444p", sound=None, prepare=prepare), stored.shape, margins)
    source = remuxed(source, source.with_suffix(".mkv")) if suffix == "mkv" else source
    assert difference(copied_video(source), [picture] * 3).mean() < 5
