import pytest

from tests.export.foreign import authors_model
from tests.helpers import aurart


@pytest.fixture(scope="session")
def authors_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("authors") / "theirs.keras"
    authors_model().save(path)
    return path


@pytest.fixture(scope="session")
def frame_defense(authors_file):
    assert aurart("export", authors_file, "--no-engine").exit_code == 0
    return authors_file.with_suffix(".onnx")
