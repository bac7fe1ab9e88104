import pytest

from tests.clients.running import FRAME, build_cpp, serving_page
from tests.helpers import aurart


@pytest.fixture(scope="session")
def standalone(tmp_path_factory):
    path = tmp_path_factory.mktemp("standalone") / "frame.onnx"
    options = [
        "--look",
        "moon",
        "--size",
        "x".join(map(str, FRAME)),
        "--max-faces",
        4,
        "--effort",
        "fast",
        "--no-engine",
    ]
    assert aurart("fuse", "--standalone", *options, "-o", path).exit_code == 0
    return path


@pytest.fixture(scope="session")
def cpp_program(tmp_path_factory):
    return build_cpp(tmp_path_factory.mktemp("build"))


@pytest.fixture(scope="session")
def page_address(standalone):
    with serving_page(standalone) as address:
        yield address
