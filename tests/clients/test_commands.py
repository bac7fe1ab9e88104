"""What the Python and the C++ client do with files."""

from functools import partial

import pytest
from PIL import Image

from auramask_rt.runtime.models.locations import BUNDLED
from tests.clients.judging import assert_protected
from tests.clients.running import PYTHON_CLIENT, run_command
from tests.groups import COLLINS, decoded


@pytest.fixture(params=["python", "cpp"])
def run(request):
    return partial(
        run_command, PYTHON_CLIENT if request.param == "python" else [request.getfixturevalue("cpp_program")]
    )


def test_a_jpeg_is_written_once_and_never_replaced(run, standalone, astronaut, tmp_path):
    output = tmp_path / "out.JPG"
    assert "faces found: 1" in run(standalone, COLLINS, output)
    with Image.open(output) as written:
        assert {marker for marker, _ in written.applist} <= {"APP0"}
    assert_protected(astronaut, decoded(content := output.read_bytes()), faces=1)
    assert "out.JPG: File exists" in run(standalone, COLLINS, output)
    assert output.read_bytes() == content


def test_a_model_that_is_not_standalone_is_refused(run, tmp_path):
    said = run(BUNDLED / "face-et.onnx", COLLINS, tmp_path / "out.png")
    assert "face-et.onnx: not a file from `aurart fuse --standalone`" in said
