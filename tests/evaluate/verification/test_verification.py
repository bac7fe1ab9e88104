import json
import re
import shutil
from dataclasses import replace
from hashlib import sha256
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.stats import binomtest, sem

from auramask_rt import AurartError, NoFaceError, Protector
from auramask_rt.evaluate.reports.report import Distribution, wilson_interval
from auramask_rt.evaluate.verification.conditions import CONDITIONS
from auramask_rt.evaluate.verification.evaluator import Evaluator
from auramask_rt.evaluate.verification.methods import Method, defense_methods
from auramask_rt.evaluate.verification.pairs import read_pairs
from auramask_rt.evaluate.verification.trials import evaluate
from auramask_rt.runtime.errors import StillMatchesError
from auramask_rt.runtime.faces.detector import BUNDLED_DETECTOR, Detector
from auramask_rt.runtime.faces.recogniser import BUNDLED_RECOGNISER, Recogniser
from auramask_rt.train.targets.pgd import pgd_method
from tests.helpers import SAMPLES, aurart, public_data, write_recogniser

PAIRS = "2\nEileen\t1\t2\nGrace\t1\t2\nEileen\t1\tGrace\t2\n"


def write_judge(path, seed=0):
    facts = json.loads(write_recogniser(path, seed).with_suffix(".json").read_text())
    path.with_suffix(".json").write_text(json.dumps(facts | {"threshold": 0.5}))
    return path


@pytest.fixture
def pairs(tmp_path):
    for name, sample, box in [
        ("Eileen", "astronaut", (105, 0, 345, 240)),
        ("Grace", "grace_hopper", (60, 20, 460, 420)),
    ]:
        (tmp_path / name).mkdir()
        for number in (1, 2):
            face = Image.open(SAMPLES / f"{sample}.jpg").crop(box).resize((200 + number * 25,) * 2)
            face.save(tmp_path / name / f"{name}_000{number}.jpg")
    (tmp_path / "pairs.txt").write_text(PAIRS)
    return tmp_path / "pairs.txt"


def test_the_command_shows_clean_and_look_only_rows_beside_the_defense(pairs):
    judge = write_judge(pairs.with_name("judge.onnx"))
    command = ["evaluate", pairs, "--judge", judge, "--judge-detector", BUNDLED_DETECTOR, "--look", "lark"]
    clean, alone, protected = json.loads(aurart(*command, "--json").stdout)["rows"]
    assert (clean["scored"], clean["recall"], alone["name"]) == (2, {"judge": 1.0}, "lark alone")
    assert 0.7 < protected["ssim"] < 0.97
    assert "unseen" in aurart(*command).stdout


def test_too_few_people_give_no_false_accept_rate(pairs):
    command = ["evaluate", pairs, "--no-baselines", "--judge"]
    refused = aurart(*command, write_recogniser(pairs.with_name("plain.onnx")))
    assert (refused.exit_code, "at least 46 people to measure, and there are 2" in refused.stderr) == (1, True)
    command.append(write_judge(pairs.with_name("judge.onnx")))
    report = json.loads(aurart(*command, "--json").stdout)
    assert (report["false_accept_rate"], report["judges"][0]["threshold"]) == (None, 0.5)
    assert report["rows"][0]["recall_when_relinked"] == {"judge": None}
    printed = aurart(*command).stdout
    assert "too few to measure a false-accept rate" in printed
    assert "0.1%" not in printed


def test_a_report_has_what_is_needed_to_make_it_again(pairs):
    judge = write_judge(pairs.with_name("judge.onnx"))
    command = ["evaluate", pairs, "--judge", judge, "--no-baselines", "--backend", "onnxruntime", "--json"]
    report = json.loads(aurart(*command).stdout)
    assert json.loads(aurart(*command, "--seed", report["seed"]).stdout) == report
    assert {"role": "judge", "name": "judge.onnx", "sha256": sha256(judge.read_bytes()).hexdigest()} in report["models"]
    assert {model["role"] for model in report["models"]} >= {"defense", "detector", "judge", "judge detector"}
    assert report["versions"]["numpy"] == np.__version__


def test_a_gallery_is_searched_without_the_measured_peoples_own_photos(pairs, tmp_path_factory):
    gallery = tmp_path_factory.mktemp("gallery")
    face = Image.open(pairs.parent / "Grace" / "Grace_0001.jpg")
    # Grace's first photo is closer to its own copies than to her second photo. Eileen's is far from them.
    for name in [*(f"Twin{number}_1" for number in range(10)), "Eileen_7", "Grace_7"]:
        shutil.copy(face.filename, gallery / f"{name}.jpg")
    command = ["evaluate", pairs, "--judge", write_judge(pairs.with_name("judge.onnx")), "--gallery", gallery]
    report = json.loads(aurart(*command, "--json").stdout)
    assert (report["gallery"], report["rows"][0]["found_in_search"]) == (10, {"judge": 0.5})
    (gallery / "Twin0_1.jpg").unlink()
    assert "has 9 photos of other people" in aurart(*command).stderr


@pytest.mark.parametrize(
    ("error", "fault"), [(None, "missed_by_judge"), (NoFaceError, "withheld"), (StillMatchesError, "withheld")]
)
def test_a_face_that_is_not_seen_is_no_success(pairs, error, fault):
    def treat(_, image):
        if error:
            raise error
        return np.zeros_like(image)

    judge = Recogniser(write_judge(pairs.with_name("judge.onnx")))
    row = evaluate(read_pairs(pairs), [], [judge], Detector(), others=[Method("faulty", treat)]).rows[-1]
    assert (row.scored, getattr(row, fault), row.recall) == (0, 2, {"judge": None})


def test_targets_are_known_by_content_not_name(pairs):
    judges = [Recogniser(write_judge(pairs.with_name(f"{name}.onnx"), seed)) for seed, name in enumerate("ab")]
    method = Method("fitted", lambda _, image: image, targets={judges[0].sha256: "b"})
    report = evaluate(read_pairs(pairs), [], judges, Detector(), others=[method])
    assert [judge.trained_against for judge in report.judges] == [True, False]


def test_a_defense_that_met_an_earlier_bundled_recogniser_has_met_this_one():
    method = Method("fitted", lambda _, image: image, targets={"0" * 64: "bundled"})
    assert method.was_trained_against(Recogniser(BUNDLED_RECOGNISER))


@pytest.mark.parametrize(("effort", "expected"), [("fast", False), ("normal", True)])
def test_gradient_steps_make_the_bundled_recogniser_a_target_of_any_defense(effort, expected):
    (method,) = defense_methods([Protector("face-base", effort=effort, verify=False)])
    assert method.was_trained_against(Recogniser(BUNDLED_RECOGNISER)) is expected


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + PAIRS,
        PAIRS.replace("\n", "\r\n\r\n"),
        PAIRS.replace("\t", ","),
        "sep=,\nOur pairs, for testing\nname,first,second\n" + PAIRS.replace("\t", ","),
    ],
)
def test_a_pairs_file_reads_the_same_however_it_was_saved(pairs, saved):
    expected = read_pairs(pairs)
    pairs.write_bytes(saved.encode())
    assert read_pairs(pairs) == expected


@pytest.mark.parametrize(
    ("line", "cause"),
    [("Grace one two", "expected"), ("Grace 1 3", "there is no"), ("Grace 1 1", "pairs a photo with itself")],
)
def test_a_bad_line_is_named(pairs, line, cause):
    pairs.write_text(PAIRS + line)
    with pytest.raises(AurartError, match=f"line 5: {cause}"):
        read_pairs(pairs)


def test_strengths_conditions_and_groups_each_get_their_rows(pairs, tmp_path):
    (tmp_path / "groups.csv").write_text("name,service\nEileen,air force\nGrace,navy\n")
    judges = ["--judge", write_judge(tmp_path / "judge.onnx"), "--judge-detector", BUNDLED_DETECTOR]
    flags = ["--strength", 0.5, "--strength", 1, "--condition", "all", "--groups", tmp_path / "groups.csv"]
    # Verification would raise the lower strength.
    command = ["evaluate", tmp_path, *judges, *flags, "--no-baselines", "--no-verify", "--effort", "fast", "--seed", 0]
    rows = json.loads(aurart(*command, "--json", "--plot", tmp_path / "plot.png").stdout)["rows"]
    assert [(row["condition"], row["strength"]) for row in rows] == list(product([None, *CONDITIONS], [0.5, 1]))
    assert rows[0]["ssim"] > rows[1]["ssim"]
    assert {group["name"]: (group["scored"], group["photos"]) for group in rows[0]["groups"]} == {
        "service air force": (1, 2),
        "service navy": (1, 2),
    }
    assert Image.open(tmp_path / "plot.png").width > 500
    assert "service navy" in aurart(*command).stdout.partition("Matches original by group")[2]


def test_each_group_gets_its_own_share_of_photos_that_match_their_original(pairs):
    def swap_eileen(path, image):
        return np.asarray(Image.open(str(path).replace("Eileen", "Grace")))

    listed = replace(read_pairs(pairs), groups={"swapped": {"Eileen"}, "kept": {"Grace"}})
    judge = Recogniser(write_judge(pairs.with_name("judge.onnx")))
    clean = Evaluator(listed, [judge], Detector()).clean
    eileen, _, grace, _ = (each.embeddings["judge"] for each in clean.values())
    judge.stated_threshold = (1 + float(eileen @ grace)) / 2
    row = evaluate(listed, [], [judge], Detector(), others=[Method("swap", swap_eileen)], baselines=False).rows[0]
    assert [group.matches_original["judge"] for group in row.groups] == [0, 1]
    assert row.matches_original == {"judge": 0.5}


def test_a_folder_pairs_the_photos_of_each_person(pairs):
    assert read_pairs(pairs.parent).same == read_pairs(pairs).same


@given(st.integers(1, 2000), st.floats(0, 1))
def test_intervals_are_wilsons(trials, share):
    expected = binomtest(round(trials * share), trials).proportion_ci(method="wilson")
    assert wilson_interval(round(trials * share), trials) == pytest.approx(expected, abs=1e-9)


def test_defenses_another_tools_folder_and_pgd_are_compared_in_one_run(pairs, trained, tmp_path_factory):
    work = tmp_path_factory.mktemp("work")
    theirs, judge = work / "<b>tool", write_judge(work / "judge.onnx")
    theirs.mkdir()
    for path in sorted(pairs.parent.rglob("*.jpg"))[:2]:
        Image.open(path).save(theirs / f"{path.stem}_cloaked.png")
    methods = ["--defense", "face-et", "--defense", trained, "--folder", theirs, "--pgd", judge]
    command = ["evaluate", pairs, "--judge", judge, "--judge-detector", BUNDLED_DETECTOR, *methods, "--no-baselines"]
    report = json.loads(aurart(*command, "--json", "--html", work / "report.html", "--seed", 0).stdout)
    rows = {row["name"]: row for row in report["rows"]}
    assert list(rows) == ["moon protected by face-et", "nashville protected by tiny.keras", "<b>tool", "PGD"]
    assert [row["trained_against"]["judge"] for row in rows.values()] == [False, True, None, True]
    assert (rows["<b>tool"]["withheld"], rows["<b>tool"]["quality"]["picture mae"]["mean"]) == (1, 0)
    assert 0 < rows["PGD"]["quality"]["face mae"]["mean"] < 12 / 255
    assert len(report["crossings"]) == 6
    assert report["models"][0]["sha256"] == sha256(trained.read_bytes()).hexdigest()
    page = (work / "report.html").read_text()
    assert "&lt;b&gt;tool" in page
    assert "<b>tool" not in page
    assert {source.partition(";")[0] for source in re.findall(r'src="([^"]*)', page)} == {
        "data:image/png",
        "data:image/jpeg",
    }


def test_pgd_moves_a_face_away_for_its_target(astronaut):
    target, detector = Recogniser(public_data("models", "mfn_casia.onnx")), Detector()
    attacked = pgd_method([target], detector, seed=0).treat(None, astronaut[:240, 100:340])
    before, after = (target.embed_face(each, detector(each)[0]) for each in (astronaut, attacked))
    assert before @ after < 0.2


@given(st.lists(st.floats(0, 1), min_size=2, max_size=50))
def test_a_means_interval_is_the_normal_one(values):
    reach = 1.959964 * sem(values)
    assert Distribution.of(values).interval == pytest.approx(
        (np.mean(values) - reach, np.mean(values) + reach), abs=1e-6
    )


def test_the_default_judge_is_the_bundled_one_and_the_options_are_recorded(pairs):
    report = json.loads(aurart("evaluate", pairs, "--effort", "fast", "--look-strength", 0.5, "--json").stdout)
    clean, _, protected = report["rows"]
    assert (clean["recall"], protected["trained_against"]) == ({"bundled": 1.0}, {"bundled": True})
    assert protected["options"].items() >= {"effort": "fast", "look_strength": 0.5}.items()
