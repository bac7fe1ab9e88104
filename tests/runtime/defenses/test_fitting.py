from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import numpy_helper

from auramask_rt import Protector
from auramask_rt.runtime.backends import installed_backends, open_backend
from auramask_rt.runtime.backends.tensorrt.builder import build_engine
from auramask_rt.runtime.defenses.descent import descend
from auramask_rt.runtime.defenses.fields import VARIABLES, expand, field_limits, guides, variable_gradients
from auramask_rt.runtime.defenses.fitting import Fitter
from auramask_rt.runtime.defenses.keys import key_direction
from auramask_rt.runtime.errors import is_installed
from auramask_rt.runtime.faces.alignment import INNER_TEMPLATE
from auramask_rt.runtime.faces.recogniser import BUNDLED_RECOGNISER, gradient_path, unit
from auramask_rt.runtime.models.graphs import expand_weights, load_graph
from auramask_rt.runtime.models.metadata import Fitting
from tests.helpers import difference

GRADIENT = gradient_path(BUNDLED_RECOGNISER)


@given(st.integers(0, 99))
def test_the_fields_gradient_is_their_adjoint_and_they_keep_their_limits(astronaut, seed):
    random, guide_maps = np.random.default_rng(seed), guides(np, astronaut[80:176, 177:273, 1] / 255)
    values, slopes = [random.uniform(-1, 1, (each.grid,) * 2) for each in VARIABLES], random.normal(size=(3, 96, 96))
    fields, back = np.array(expand(np, values, guide_maps)), variable_gradients(np, slopes, guide_maps)
    assert np.sum(fields * slopes) == pytest.approx(sum(np.sum(a * b) for a, b in zip(values, back, strict=True)))
    assert (np.abs(fields) <= np.array(field_limits(guide_maps, [1] * len(VARIABLES))) + 1e-6).all()


@given(st.integers(0, 99))
def test_a_keys_direction_is_at_right_angles_to_the_face(seed):
    random = np.random.default_rng(seed)
    identity = unit(random.normal(size=256))
    direction = key_direction(np, random.uniform(-1, 1, 64), identity)
    assert (direction @ identity, direction @ direction) == pytest.approx((0, 1), abs=1e-4)


@pytest.mark.parametrize("backend", [each for each in ("onnxruntime", "openvino") if each in installed_backends()])
def test_the_gradient_graph_gives_the_slope_of_the_bundled_recognisers_embedding(astronaut, backend):
    image = (astronaut[None, 80:176, 177:273].transpose(0, 3, 1, 2) / 255).astype(np.float32, order="C")
    direction = np.float32(unit(np.random.default_rng(0).normal(size=(1, 256))))
    stored = expand_weights(load_graph(GRADIENT)).graph
    (name,) = (node.input[1] for node in stored.node if "direction" in node.input)
    (emphasis,) = (numpy_helper.to_array(each) for each in stored.initializer if each.name == name)
    with open_backend(GRADIENT, backend) as graph, open_backend(BUNDLED_RECOGNISER, backend) as recogniser:
        gradient = graph.run({"image": image, "direction": direction})["gradient"]
        step = 0.01 * gradient / np.linalg.norm(gradient)
        here, ahead, behind = (recogniser.run({"image": image + each * step})["embedding"] for each in (0, 1, -1))
    slope = np.sum((ahead - behind) * direction * emphasis) / 2 / np.linalg.norm(here)
    assert slope == pytest.approx(np.sum(gradient * step), rel=0.01)


@pytest.mark.skipif(not is_installed("tensorrt_rtx"), reason="TensorRT-RTX is not installed")
def test_tensorrt_rtx_builds_the_gradient_graph():
    assert len(build_engine(GRADIENT)) > GRADIENT.stat().st_size


def test_steps_on_openvino_have_the_effect_of_those_on_onnx_runtime(protector, astronaut):
    pytest.importorskip("openvino")
    other = Protector(backend="openvino", seed=0).protect(astronaut)
    assert other.similarities == pytest.approx(protector.protect(astronaut).similarities, abs=0.05)


def test_a_face_gets_no_more_change_than_its_goal_needs(protector, astronaut, monkeypatch):
    faces, plain = protector.detect(astronaut)[:1], protector.with_options(look="none", effort="best")
    identity, sizes = plain.verifier.identity(astronaut, faces[0]), []
    for goal in (0.6, 0.3, 0.0):
        monkeypatch.setattr(
            plain, "_fitter", Fitter(replace(plain.backend.metadata.fitting, goal=goal, goal_per_step=0), "onnxruntime")
        )
        output = plain.render(astronaut, faces)
        assert plain.verifier.similarity(output, faces[0], identity) == pytest.approx(goal, abs=0.15)
        sizes.append(difference(output, astronaut).sum())
    assert sizes[0] < sizes[1] < sizes[2]


@given(st.integers(0, 99))
def test_the_steps_spare_the_eyes_whatever_the_network_and_the_gradient_ask(seed):
    random = np.random.default_rng(seed)
    start, slopes = random.uniform(0.05, 0.1), -random.uniform(1, 2, (3, 96, 96))
    fields, _ = descend(
        np,
        Fitting(),
        [np.full((96, 96), start)] * 3,
        lambda *_: (0.5, slopes),
        grey=np.full((96, 96), 0.5),
        level=0.5,
        scale=1,
        steps=4,
    )
    for x, y in INNER_TEMPLATE[:2].round().astype(int):
        assert all(0 < field[y, x] < 0.3 * field[y + 12, x] for field in fields)


@pytest.mark.parametrize("steps", [0, 2])
def test_a_clip_gets_a_stronger_change_only_where_steps_have_lightened_it(protector, astronaut, steps):
    faces, plain = protector.detect(astronaut)[:1], protector.with_options(look="none")
    strength = plain.backend.metadata.fitting.clip_strength if steps else 1
    expected = plain.with_options(strength=strength).render(astronaut, faces, steps=steps)
    assert np.array_equal(plain.render(astronaut, faces, steps=steps, in_clip=True), expected)
