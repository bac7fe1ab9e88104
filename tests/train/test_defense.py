import importlib.util
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from auramask_rt import Protector
from auramask_rt.runtime.errors import is_installed
from auramask_rt.train import loop
from auramask_rt.train.defense import train_defense
from auramask_rt.train.networks.frame import build_frame_network
from auramask_rt.train.recipe import PaperArchitecture, Schedule, load_defense_recipe
from auramask_rt.train.storage.checkpoint import Progress
from auramask_rt.train.storage.keras_file import load_metadata, load_network
from tests.helpers import ROOT, SAMPLES, aurart, crops_for, logged


def changes_of(path):
    return np.asarray(load_network(path)(crops_for(load_metadata(path)) / np.float32(255)))


def test_a_run_leaves_a_described_defense_and_a_picture(trained):
    metadata = load_metadata(trained)
    assert (metadata.look, metadata.steps) == ("nashville", 6)
    assert list(metadata.targets.values()) == ["target0", "target1"]
    assert Image.open(trained.with_suffix(".run") / "samples.png").size == (2 * 192, 3 * 192)


def test_a_killed_run_resumes_to_the_same_result(tiny_recipe, trained, tmp_path, monkeypatch):
    real_rate = loop.learning_rate

    def die_at_step_three(schedule, progress):
        if progress.step == 3:
            raise KeyboardInterrupt
        return real_rate(schedule, progress)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(loop, "learning_rate", die_at_step_three)
        assert aurart("train", tiny_recipe, "-o", tmp_path / "d.keras").exit_code == 1
    assert load_metadata(tmp_path / "d.keras").steps == 3
    shutil.rmtree(tmp_path / "d.run" / "logs")
    assert aurart("train", tiny_recipe, "-o", tmp_path / "d.keras").exit_code == 0
    assert len(logged(tmp_path / "d.run")["training/loss"]) == 3
    assert np.abs(changes_of(trained)).max() > 1e-3
    assert changes_of(tmp_path / "d.keras") == pytest.approx(changes_of(trained), abs=1e-5)


def test_earlier_work_is_never_trained_over(tiny_recipe, trained, tmp_path):
    assert "other settings (seed)" in aurart("train", tiny_recipe, "--seed", 5, "-o", trained).stderr
    (tmp_path / "mine.keras").write_text("precious")
    assert "no checkpoint" in aurart("train", tiny_recipe, "-o", tmp_path / "mine.keras").stderr


def test_flags_alone_train_until_the_time_budget_is_spent(tiny_recipe, tmp_path):
    flags = ["--arch", "vnet", "--look", "moon", "--data", SAMPLES, "--target", tiny_recipe.with_name("target0.onnx")]
    result = aurart("train", *flags, "--batch-size", 2, "--steps", 9999, "--minutes", 1e-4, "-o", tmp_path / "d.keras")
    assert "after 1 steps" in result.stdout


def test_a_frame_defense_learns_its_look_and_is_exported_and_applied(tiny_recipe, photos, tmp_path):
    recipe = json.loads(tiny_recipe.read_text()) | {"looks": ["inkwell"], "steps": 60, "learning_rate": 0.02}
    (tmp_path / "r.json").write_text(json.dumps(recipe | {"window": 64, "eye_distance": 20}))
    assert aurart("train", tmp_path / "r.json", "--kind", "frame", "-o", tmp_path / "d.keras").exit_code == 0
    assert np.mean(logged(tmp_path / "d.run")["training/ssim"]) > 0.6
    assert "imitates inkwell, on faces with eyes 20 px" in aurart("export", tmp_path / "d.keras", "--no-engine").stdout
    assert "in 2 of 2 photos" in aurart("apply", photos, "--defense", tmp_path / "d.onnx", "--no-verify").stdout


def test_a_keyed_defense_starts_from_an_unkeyed_one_and_answers_to_its_key(tiny_recipe, trained, astronaut, tmp_path):
    keyed = {"start_from": str(trained), "unlinking": 1, "rough_share": 0.5, "margin": {}, "batch_size": 4}
    (tmp_path / "r.json").write_text(json.dumps(json.loads(tiny_recipe.read_text()) | keyed | {"learning_rate": 1e-9}))
    assert aurart("train", tmp_path / "r.json", "-o", tmp_path / "d.keras").exit_code == 0
    assert len(logged(tmp_path / "d.run")["training/linked"]) == 6
    earlier, later = (load_network(each).get_layer("warp_head").kernel for each in (trained, tmp_path / "d.keras"))
    assert later.numpy() == pytest.approx(earlier.numpy(), abs=1e-6)
    assert aurart("export", tmp_path / "d.keras", "--no-engine").exit_code == 0
    first, second = (
        Protector(tmp_path / "d.onnx", backend="onnxruntime", effort="fast", verify=False, seed=seed) for seed in (0, 1)
    )
    assert not np.array_equal(first.protect(astronaut).image, second.protect(astronaut).image)


def test_a_start_of_another_shape_is_refused(tiny_recipe, tmp_path):
    start = {"start_from": str(ROOT / "train" / "face-et.keras")}
    (tmp_path / "r.json").write_text(json.dumps(json.loads(tiny_recipe.read_text()) | start))
    assert "can't start from it" in aurart("train", tmp_path / "r.json", "-o", tmp_path / "d.keras").stderr


def test_a_missing_start_is_named(tiny_recipe, tmp_path):
    (tmp_path / "r.json").write_text(json.dumps(json.loads(tiny_recipe.read_text()) | {"start_from": "gone.keras"}))
    assert "gone.keras: no such file" in aurart("train", tmp_path / "r.json", "-o", tmp_path / "d.keras").stderr


def test_a_fresh_install_trains_exports_and_applies_a_defense_that_the_steps_finish(face_recipe, photos, tmp_path):
    assert aurart("train", face_recipe, "-o", tmp_path / "d.keras").exit_code == 0
    metadata = load_metadata(tmp_path / "d.keras")
    assert (metadata.keyed, list(metadata.targets.values())) == (True, ["bundled"])
    assert aurart("export", tmp_path / "d.keras").exit_code == 0
    assert (tmp_path / "d.engine").exists() == is_installed("tensorrt_rtx")
    assert "in 2 of 2 photos" in aurart("apply", photos, "--defense", tmp_path / "d.onnx", "--effort", "best").stdout


def test_the_bundled_defense_can_be_trained_on_from_its_weights(tmp_path):
    stored = ROOT / "train" / "face-et.keras"
    recipe = load_defense_recipe(
        ROOT / "train" / "quick.json", data=[SAMPLES], start_from=stored, steps=1, batch_size=2, learning_rate=1e-9
    )
    train_defense(recipe, tmp_path / "d.keras")
    after, before = changes_of(tmp_path / "d.keras"), changes_of(stored)
    assert np.abs(after - before).mean() < np.abs(before).mean() / 10


def test_the_papers_vnet_has_the_papers_parameters():
    assert build_frame_network(PaperArchitecture()).count_params() == 34_225_027


def test_the_learning_rate_follows_whichever_budget_ends_first():
    schedule = Schedule(steps=1000, minutes=10, learning_rate=1)
    assert loop.learning_rate(schedule, Progress(500, 60)) == pytest.approx(0.5)
    assert loop.learning_rate(schedule, Progress(500, 540)) == pytest.approx(0.1)


@pytest.mark.parametrize("backend", ["tensorflow", "jax", "torch"])
def test_every_keras_backend_learns_a_defense_that_the_others_load(tiny_recipe, tmp_path, backend):
    if not importlib.util.find_spec(backend):
        pytest.skip(f"{backend} is not installed")
    recipe = json.loads(tiny_recipe.read_text()) | {
        "looks": ["moon"],
        "steps": 40,
        "learning_rate": 0.05,
        "protection": "fe",
        "batch_size": 4,
    }
    recipe["aesthetics"] = {"ssim": 1e-3, "blemish": 1e-3, "strain": 1e-3, "shared": 1e-3, "mse": 1e-3}
    (tmp_path / "r.json").write_text(json.dumps(recipe))
    command = [sys.executable, "-m", "auramask_rt", "train", tmp_path / "r.json", "-o", tmp_path / "d.keras"]
    result = subprocess.run(command, env=os.environ | {"KERAS_BACKEND": backend}, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    similarities = logged(tmp_path / "d.run")["training/similarity"]
    assert np.mean(similarities[-15:]) < np.mean(similarities[:5]) - 0.05, similarities
    assert np.abs(changes_of(tmp_path / "d.keras")).max() > 0.01


@pytest.mark.parametrize("backend", ["jax", "torch"])
def test_the_default_network_learns_on_the_other_backends_too(face_recipe, tmp_path, backend):
    if not importlib.util.find_spec(backend):
        pytest.skip(f"{backend} is not installed")
    (tmp_path / "r.json").write_text(
        json.dumps(json.loads(face_recipe.read_text()) | {"steps": 26, "learning_rate": 0.05})
    )
    command = [sys.executable, "-m", "auramask_rt", "train", tmp_path / "r.json", "-o", tmp_path / "d.keras"]
    result = subprocess.run(command, env=os.environ | {"KERAS_BACKEND": backend}, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    similarities = logged(tmp_path / "d.run")["training/similarity"]
    assert np.mean(similarities[-5:]) < np.mean(similarities[:3]) - 0.05, similarities
