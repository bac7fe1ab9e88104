import numpy as np
import pytest

from auramask_rt.runtime.defenses import FrameDefense
from auramask_rt.runtime.defenses.base import FaceRequest
from auramask_rt.runtime.looks import load_look
from auramask_rt.runtime.models.metadata import Metadata
from tests.helpers import difference


def pasted(protector, image, imitated, network):
    defense, look = FrameDefense(Metadata("frame", imitated, (224, 224), 52)), load_look("aden")
    request = FaceRequest(protector.detect(image)[0].landmarks, np.zeros(64, np.uint8))
    changes = defense.plan(lambda crops: network(crops[0]).astype(np.uint8)[None], image, [request])
    picture = defense.render(None, image, changes, look)
    return difference(picture, look(image))


@pytest.mark.parametrize(
    ("imitated", "network"),
    [("moon", lambda crop: load_look("moon")(crop) - [9, 0, 4]), (None, lambda crop: crop[..., ::-1] * 0.7 + 30)],
)
def test_a_networks_tint_or_unknown_grade_leaves_no_patch(protector, astronaut, imitated, network):
    assert pasted(protector, astronaut, imitated, network).max() <= 2


def test_what_it_does_beyond_its_look_reaches_the_face(protector, astronaut):
    bands = np.where(np.arange(224) // 8 % 2, 0, 20)[:, None, None]
    changed = pasted(protector, astronaut, "moon", lambda crop: load_look("moon")(crop) - bands)
    assert changed[95:150, 200:250].mean() == pytest.approx(10, abs=2)
