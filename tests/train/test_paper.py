"""The paper's recipes and data, and what a long run needs."""

import json
import os
import subprocess
import sys

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from auramask_rt import AurartError
from auramask_rt.train.data import datasets
from auramask_rt.train.data.augmentation import augmented, centre_crop
from auramask_rt.train.recipe import load_defense_recipe
from auramask_rt.train.storage.keras_file import load_metadata
from tests.helpers import ROOT, SAMPLES, TINY_ARCH, aurart, difference, logged


class NotANumber(keras.Loss):
    def call(self, looks, outputs):
        return outputs * float("nan")


def changed(tiny_recipe, folder, **changes):
    (folder / "r.json").write_text(json.dumps(json.loads(tiny_recipe.read_text()) | changes))
    return folder / "r.json"


@pytest.mark.parametrize(("name", "targets", "closed_form"), [("st", 1, "mse"), ("et", 2, "ssim_rgb")])
def test_the_papers_recipes_say_what_the_paper_does(name, targets, closed_form):
    recipe = load_defense_recipe(ROOT / "train" / f"paper-{name}.json")
    assert recipe.aesthetics.weights() == {"topiq": 1, closed_form: 1}
    assert [each.name for each in recipe.targets] == ["ArcFace", "VGG-Face"][:targets]
    assert (recipe.steps, [each.pictures for each in recipe.shares()], recipe.groups) == (
        500 * 50,
        [slice(0, 64)] * targets,
        1,
    )


def test_without_targets_a_frame_defense_uses_the_papers_and_a_face_defense_needs_no_download():
    assert [each.name for each in load_defense_recipe(data=["FDF"], kind="frame").targets] == ["ArcFace", "VGG-Face"]
    assert [each.name for each in load_defense_recipe(data=["FDF"]).targets] == ["bundled"]


def test_the_papers_pipeline_holds_photos_out_and_logs_both_halves(tiny_recipe, photos, tmp_path):
    (photos / "damaged.jpg").write_text("no photo")
    recipe = json.loads((ROOT / "train" / "paper-et.json").read_text())
    recipe |= {"data": [str(photos), str(SAMPLES)], "targets": json.loads(tiny_recipe.read_text())["targets"]}
    recipe |= {"arch": TINY_ARCH, "aesthetics": {"ssim_rgb": 1, "mae": 1}, "window": 32, "batch_size": 4, "steps": 2}
    (tmp_path / "r.json").write_text(json.dumps(recipe | {"validation_share": 0.4}))
    result = aurart("train", tmp_path / "r.json", "-o", tmp_path / "d.keras")
    assert "On held-out photos: loss" in result.stdout
    assert len((tmp_path / "d.run" / "held-out.txt").read_text().splitlines()) == 2
    assert logged(tmp_path / "d.run").keys() >= {"training/loss", "validation/similarity"}


@given(st.integers(10, 500), st.integers(0, 99))
def test_a_split_is_seeded_and_shares_no_photo(count, seed):
    training, held_out = datasets.split(count, 0.1, seed)
    assert sorted([*training, *held_out]) == list(range(count))
    assert len(held_out) == round(count / 10)
    assert np.array_equal(held_out, datasets.split(count, 0.1, seed)[1])


@given(st.integers(20, 700), st.integers(20, 700))
def test_any_photo_is_cropped_to_the_papers_size(height, width):
    assert centre_crop(np.zeros((height, width, 3), np.uint8), 224).shape == (224, 224, 3)


def test_the_crop_and_the_rates_of_augmentation_are_the_papers(astronaut):
    expected = Image.fromarray(astronaut).resize((256, 256), Image.Resampling.BOX).crop((16, 16, 240, 240))
    assert difference(centre_crop(astronaut, 224), expected).max() <= 1
    picture, random = astronaut[80:112, 200:232] // 2 + 64, np.random.default_rng(0)
    turns = np.array([picture, picture[::-1], picture[:, ::-1]], int)
    spreads = np.array([(augmented(picture, random) - turns).std(axis=(1, 2)).max(axis=1) for _ in range(600)])
    assert np.bincount(spreads.argmin(axis=1)) / 600 == pytest.approx([0.5, 0.25, 0.25], abs=0.06)
    assert np.mean(spreads.min(axis=1) > 0.5) == pytest.approx(0.2, abs=0.05)


def test_a_data_set_is_unpacked_once_without_its_small_photos(astronaut, tmp_path, monkeypatch):
    import datasets as hub

    monkeypatch.setattr(hub.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    pictures = [Image.fromarray(astronaut[:side, :side]) for side in (300, 128, 256)]
    hub.Dataset.from_dict({"image": pictures}).to_parquet(tmp_path / "repo" / "train.parquet")
    monkeypatch.setitem(datasets.HUB_REPOS, "FDF", str(tmp_path / "repo"))
    names = load_defense_recipe(data=["FDF"]).data
    assert [Image.open(each).width for each in datasets.training_photos(names)] == [300, 256]
    monkeypatch.setattr(hub, "load_dataset", lambda *_, **__: 1 / 0)
    assert len(datasets.training_photos(names)) == 2
    with pytest.raises(AurartError, match=r"can't load LFW from .* Put its photos in"):
        datasets.training_photos(load_defense_recipe(data=["LFW"]).data)


def test_a_loss_that_is_not_a_number_stops_the_run_before_it_is_saved(tiny_recipe, tmp_path):
    recipe = changed(tiny_recipe, tmp_path, aesthetics={"custom": {f"{__name__}:NotANumber": 1}})
    assert "the loss is nan at step 0" in aurart("train", recipe, "-o", tmp_path / "d.keras").stderr
    assert not (tmp_path / "d.keras").exists()


@pytest.mark.parametrize("precision", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_learns_and_exports_in_full_precision(tiny_recipe, tmp_path, precision):
    assert aurart("train", tiny_recipe, "--precision", precision, "-o", tmp_path / "d.keras").exit_code == 0
    network = keras.saving.load_model(tmp_path / "d.keras")
    assert network.get_layer("warp_head").dtype_policy.name == precision
    assert np.abs(network.get_layer("warp_head").kernel.numpy()).max() > 0
    assert keras.config.dtype_policy().name == "float32"
    assert "fp32 graph" in aurart("export", tmp_path / "d.keras", "--no-engine").stdout


def test_two_devices_learn_what_one_does(tiny_recipe, tmp_path):
    recipe = changed(tiny_recipe, tmp_path, batch_size=4, steps=3, optimizer="adamw")
    script = (
        "import sys, keras; from auramask_rt.cli import main; from auramask_rt.train import loop\n"
        "step = loop._Trainer.train_on_batch\n"
        "def spied(self, *arguments, **options):\n"
        "    result = step(self, *arguments, **options)\n"
        "    print(len(self.network.weights[0].value.devices()), result['loss'])\n"
        "    return result\n"
        "loop._Trainer.train_on_batch = spied; main()"
    )
    environment = os.environ | {"KERAS_BACKEND": "jax", "JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    runs = []
    for name, flags in (("one", []), ("two", ["--data-parallel"])):
        command = [sys.executable, "-c", script, "train", recipe, *flags, "-o", tmp_path / f"{name}.keras"]
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        runs.append(np.loadtxt(result.stdout.splitlines()[:3]))
    assert (runs[0][-1, 0], runs[1][-1, 0]) == (1, 2)
    assert runs[1][:, 1] == pytest.approx(runs[0][:, 1], abs=2e-3)
    assert load_metadata(tmp_path / "two.keras").steps == 3


def test_several_devices_need_jax(tiny_recipe, tmp_path):
    assert "KERAS_BACKEND=jax" in aurart("train", tiny_recipe, "--data-parallel", "-o", tmp_path / "d.keras").stderr
