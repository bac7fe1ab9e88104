"""What all three clients do with a photo."""

from functools import partial

import numpy as np
import pytest
from PIL import ExifTags, Image

from auramask_rt.runtime.media.photo import read_photo
from tests.clients.judging import assert_protected
from tests.clients.running import FRAME, PYTHON_CLIENT, opened_page, run_command, run_page
from tests.groups import COLLINS, decoded, pair
from tests.profiles import DISPLAY_P3, profile_named_srgb


@pytest.fixture(scope="module", params=["python", "cpp", "web"])
def client(request, standalone):
    if request.param == "web":
        with opened_page(request.getfixturevalue("page_address")) as page:
            yield partial(run_page, page)
    else:
        command = PYTHON_CLIENT if request.param == "python" else [request.getfixturevalue("cpp_program")]
        yield partial(run_command, command, standalone)


def test_a_phone_photo_comes_out_upright_whole_and_protected_without_its_metadata(client, tmp_path):
    photo, output, exif = tmp_path / "phone.jpg", tmp_path / "out.png", Image.Exif()
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Artist: "a private name"})
    stored = Image.fromarray(np.rot90(pair())).resize((FRAME[0], 2 * FRAME[0]))
    stored.save(photo, quality=95, exif=exif, icc_profile=profile_named_srgb(DISPLAY_P3))
    assert "faces found: 2" in client(photo, output)
    with Image.open(output) as written:
        assert written.size == (FRAME[0], FRAME[0] // 2)
        assert not written.getexif()
        assert set(written.info) <= {"dpi", "srgb"}
    assert_protected(read_photo(photo).pixels, decoded(output.read_bytes()), faces=2)


def test_each_photo_gets_its_own_key(client, astronaut, tmp_path):
    outputs = [tmp_path / "first.png", tmp_path / "second.png"]
    for output in outputs:
        assert "faces found: 1" in client(COLLINS, output)
    first, second = (decoded(output.read_bytes()) for output in outputs)
    assert first.shape == (FRAME[1], FRAME[1], 3)
    assert not np.array_equal(first, second)
    assert_protected(astronaut, first, faces=1)


def test_transparency_is_flattened_so_that_no_face_hides_in_it(client, tmp_path):
    """Collins is drawn by the alpha channel alone, and Hopper is wholly transparent."""
    people = Image.fromarray(pair()).resize((FRAME[0], FRAME[0] // 2))
    colours, grey, half = np.array(people), np.array(people.convert("L")), FRAME[0] // 2
    colours[:, :half], grey[:, half:] = 0, 255
    photo, output = tmp_path / "clear.png", tmp_path / "out.png"
    Image.fromarray(np.dstack([colours, 255 - grey])).save(photo)
    assert "faces found: 1" in client(photo, output)
    assert_protected(np.dstack([grey] * 3), decoded(output.read_bytes()), faces=1)


@pytest.mark.parametrize("faces", [0, 8])
def test_a_photo_with_no_face_or_too_many_is_refused(client, tmp_path, faces):
    pixels = np.tile(pair(), (2, 2, 1)) if faces else np.full((90, 120, 3), 90, np.uint8)
    Image.fromarray(pixels).save(photo := tmp_path / f"{faces}.png")
    assert f"{photo.name}: no face was found, or more than" in client(photo, tmp_path / "out.png")
    assert not (tmp_path / "out.png").exists()


def test_a_file_that_is_no_photo_is_named(client, tmp_path):
    (photo := tmp_path / "notes.jpg").write_text("not a photo")
    assert "notes.jpg: " in client(photo, tmp_path / "out.png")
    assert not (tmp_path / "out.png").exists()
