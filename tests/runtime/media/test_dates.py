import io

import av
import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

from auramask_rt.runtime.media.opening import open_media
from auramask_rt.runtime.media.still import Still
from tests.videos import write_clip

TAKEN = "2019:07:14 09:30:05"
PIXELS = np.random.default_rng(0).integers(0, 255, (2, 64, 64, 3), np.uint8)


def photo(file_format, taken=TAKEN, **options):
    exif, file = Image.Exif(), io.BytesIO()
    exif.update({Base.Make: "PRIVATE", Base.DateTime: "2024:01:01 00:00:00"})
    exif.get_ifd(IFD.Exif).update({Base.DateTimeOriginal: taken, Base.OffsetTimeOriginal: "+05:45"})
    exif.get_ifd(IFD.GPSInfo).update({1: "N"})
    Image.fromarray(PIXELS[0]).save(file, file_format, exif=exif.tobytes(), **options)
    return file.getvalue()


def copied(content, name=None, keep_dates=True):
    target = io.BytesIO()
    with open_media(content, name, keep_dates=keep_dates) as media:
        media.write(media.pixels, target) if isinstance(media, Still) else media.rewrite(iter, target)
    return target.getvalue()


def tags(content):
    exif = Image.open(io.BytesIO(content)).getexif()
    return {**exif, **exif.get_ifd(IFD.Exif)}


@pytest.mark.parametrize("animated", [False, True])
@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF"])
def test_a_photo_keeps_its_capture_time_and_nothing_else(file_format, animated):
    more = {"save_all": True, "append_images": [Image.fromarray(PIXELS[1])]} if animated else {}
    original = photo("MPO" if animated and file_format == "JPEG" else file_format, **more)
    kept, bare = tags(copied(original)), tags(copied(original, keep_dates=False))
    assert kept[Base.DateTimeOriginal] == TAKEN
    assert set(kept) - set(bare) - {IFD.Exif} == {Base.DateTimeOriginal}


@pytest.mark.parametrize("taken", [f"{TAKEN} at 12 Elm St", "0000:00:00 00:00:00", 7])
def test_what_is_no_time_is_not_kept(taken):
    assert copied(photo("JPEG", taken)) == copied(photo("JPEG"), keep_dates=False)


@pytest.mark.parametrize("name", ["a.mp4", "a.mov", "a.mkv"])
def test_a_video_keeps_its_capture_time_and_nothing_else(tmp_path, name):
    def date(stream):
        stream.container.metadata["creation_time"] = "2019-07-14T09:30:05.000000Z"

    original = write_clip(tmp_path / name, list(PIXELS), prepare=date).read_bytes()
    kept, bare = (dict(av.open(io.BytesIO(copied(original, name, keep))).metadata) for keep in (True, False))
    assert kept == bare | {"creation_time": "2019-07-14T09:30:05.000000Z"}
    assert "creation_time" not in bare
    assert b"PRIVATE" not in copied(original, name)
