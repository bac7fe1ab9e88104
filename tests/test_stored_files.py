"""What users stored with earlier releases."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from auramask_rt import Protector
from auramask_rt.runtime.defenses import defense_for
from auramask_rt.runtime.defenses.base import FaceRequest
from auramask_rt.runtime.defenses.fused import STRENGTH
from auramask_rt.runtime.faces.alignment import CROP_TEMPLATE
from auramask_rt.runtime.models.metadata import Metadata
from auramask_rt.train.networks.bounded import build_bounded_network
from auramask_rt.train.recipe import load_defense_recipe
from auramask_rt.train.storage.keras_file import load_metadata, load_network
from tests.helpers import FORMAT_1, FORMAT_2, RELEASE_0_3_0, SAMPLES, aurart, difference, logged, released_file


def test_a_defense_keeps_the_settings_of_its_steps_and_protects_with_them(astronaut, tmp_path):
    stored = released_file(RELEASE_0_3_0, "auramask_rt/runtime/models/bundled/face-et.onnx", tmp_path)
    protector = Protector(stored, verify=False, seed=0)
    assert protector.backend.metadata.fitting.momentum == 0.7
    result = protector.protect(astronaut)
    identity = protector.verifier.identity(astronaut, result.faces[0])
    assert protector.verifier.similarity(result.image, result.faces[0], identity) < 0


@pytest.mark.parametrize("commit", [FORMAT_1, FORMAT_2])
def test_an_earlier_defense_opens_and_protects_as_keras_and_as_onnx(astronaut, tmp_path, commit):
    stored = released_file(commit, "auramask_rt/runtime/bundled/face-et.onnx", tmp_path)
    source = released_file(commit, "train/face-et.keras", tmp_path)
    assert aurart("export", source, "--no-engine", "-o", tmp_path / "new.onnx").exit_code == 0
    old, new = (
        Protector(each, backend="onnxruntime", effort="fast", seed=0) for each in (stored, tmp_path / "new.onnx")
    )
    assert replace(old.backend.metadata, fingerprint="") == replace(new.backend.metadata, fingerprint="")
    faces = old.detect(astronaut)[:1]
    assert difference(old.render(astronaut, faces), new.render(astronaut, faces)).max() <= 1
    assert (
        old.verifier.similarity(old.render(astronaut, faces), faces[0], old.verifier.identity(astronaut, faces[0]))
        < 0.4
    )
    assert old.with_options(effort="normal").protect(astronaut).similarities[0] < old.verifier.threshold


def test_a_fused_file_of_version_2_keeps_the_order_and_the_strength_that_its_fingerprint_has(protector):
    stored = json.loads(replace(protector.backend.metadata, kind="fused", look="hefe", max_faces=1).to_json())
    earlier = {
        key: value
        for key, value in stored.items()
        if key not in ("look_first", "fitting", "small_face_boost", "network_strength")
    }
    request = FaceRequest(CROP_TEMPLATE, np.zeros(64, np.uint8))
    strengths = [
        defense_for(Metadata.from_json(json.dumps(each), "f.onnx")).plan(None, None, [request])[0].values[STRENGTH][0]
        for each in (earlier | {"format_version": 2}, stored)
    ]
    assert strengths == pytest.approx([1.16, protector.backend.metadata.network_strength])


def test_an_earlier_recipe_still_trains_its_own_network(tmp_path):
    recipe = load_defense_recipe(released_file(FORMAT_2, "auramask_rt/runtime/bundled/face-base.json", tmp_path))
    stored = load_network(released_file(FORMAT_1, "train/face-et.keras", tmp_path))
    built = build_bounded_network(recipe.arch, recipe.bounds)
    # A checkpoint holds the variables in this order.
    assert [(each.name, each.shape) for each in built.variables] == [
        (each.name, each.shape) for each in stored.variables
    ]


def test_flags_that_now_mean_the_new_network_resume_a_checkpoint_of_the_earlier_one(tiny_recipe, tmp_path):
    flags = [
        "--data",
        SAMPLES,
        "--target",
        tiny_recipe.with_name("target0.onnx"),
        "--batch-size",
        2,
        "-o",
        tmp_path / "d.keras",
    ]
    (tmp_path / "earlier.json").write_text('{"bounds": {}}')
    assert aurart("train", tmp_path / "earlier.json", *flags, "--steps", 1).exit_code == 0
    assert "after 2 steps" in aurart("train", *flags, "--steps", 2).stdout
    assert load_metadata(tmp_path / "d.keras").bounds["warp"] == 1.5


def test_a_checkpoint_without_the_later_settings_resumes(tiny_recipe, trained, tmp_path):
    checkpoint = shutil.copytree(trained.with_suffix(".run"), tmp_path / "d.run") / "checkpoint.npz"
    stored = dict(np.load(checkpoint))
    header = json.loads(stored["header"].item())
    for key in ("margin", "start_from", "unlinking", "rough_share"):
        del header["recipe"][key]
    np.savez(checkpoint, **stored | {"header": json.dumps(header)})
    shutil.rmtree(checkpoint.with_name("logs"))
    assert aurart("train", tiny_recipe, "--steps", 7, "-o", tmp_path / "d.keras").exit_code == 0
    assert len(logged(tmp_path / "d.run")["training/loss"]) == 1
    assert load_metadata(tmp_path / "d.keras").steps == 7
