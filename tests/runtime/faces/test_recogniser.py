import json

import pytest

from auramask_rt import AurartError
from auramask_rt.runtime.faces.recogniser import BUNDLED_RECOGNISER, Recogniser
from auramask_rt.runtime.media.photo import read_photo
from tests.helpers import SAMPLES, write_recogniser


@pytest.mark.parametrize("threshold", [21.88, 1, 0, -0.2, float("nan"), float("inf"), "high", True, [0.3]])
def test_a_threshold_that_is_no_useful_cosine_is_refused(tmp_path, threshold):
    facts = write_recogniser(tmp_path / "judge.onnx").with_suffix(".json")
    facts.write_text(json.dumps(json.loads(facts.read_text()) | {"threshold": threshold}))
    with pytest.raises(AurartError, match=r'judge\.json: "threshold" is a cosine'):
        Recogniser(tmp_path / "judge.onnx")


def test_the_bundled_one_knows_a_face_mirrored_and_tells_two_people_apart(protector, astronaut):
    judge, pictures = (
        Recogniser(BUNDLED_RECOGNISER),
        (astronaut, astronaut[:, ::-1].copy(), read_photo(SAMPLES / "grace_hopper.jpg").pixels),
    )
    first, mirrored, other = (judge.embed_face(each, protector.detect(each)[0]) for each in pictures)
    assert first @ other < judge.stated_threshold < 0.8 < first @ mirrored
