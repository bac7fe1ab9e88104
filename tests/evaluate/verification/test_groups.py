from pathlib import Path

import pytest

from auramask_rt import AurartError
from auramask_rt.evaluate.verification.groups import with_groups
from auramask_rt.evaluate.verification.pairs import Pairs

PAIRS = Pairs([], {Path(name): name for name in ("001", "Eileen", "Grace")})
TABLE = "name,service\n001,navy\nEileen,air force\nGrace,navy\n"


def groups(tmp_path, text, *columns):
    (tmp_path / "groups.csv").write_bytes(text.encode())
    return with_groups(PAIRS, tmp_path / "groups.csv", columns).groups


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace(",", ";"),
        TABLE.replace(",", "\t").replace("\n", "\n\n"),
        TABLE.replace("name,service", '"name", "service"'),
        "sep=;\n" + TABLE.replace(",", ";"),
        "sep=,\n" + TABLE,
        "Our sitters\n" + TABLE,
        "Our sitters,\n,\n" + TABLE,
        "Sitters, by service, 2026\n" + TABLE.replace(",", ";"),
        TABLE.replace("001", "1.0"),
        TABLE.replace("001", "Ada,navy\n1"),
        TABLE.replace("Grace,navy", "Grace, Navy ,,") + "Grace,navy\n",
    ],
)
def test_a_groups_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    assert groups(tmp_path, saved) == {"service air force": {"Eileen"}, "service navy": {"001", "Grace"}}


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ("", "needs a header"),
        (TABLE.partition("\n")[2], "needs a header above line 1"),
        ("Ada,navy\n" + TABLE.partition("\n")[2], "needs a header above line 2"),
        ("Sitters, by service\n" + TABLE, "line 1 or line 2 could be the header"),
        (TABLE + "Grace,army\n", "line 5: gives Grace other groups"),
        (TABLE.replace("air force", "air, force"), "line 3: has 3 cells"),
    ],
)
def test_a_groups_file_that_could_be_misread_is_refused(tmp_path, saved, cause):
    with pytest.raises(AurartError, match=cause):
        groups(tmp_path, saved)


def test_columns_are_chosen_by_title(tmp_path):
    table = "Title\nname,age,service\nGrace,79,navy\n"
    assert groups(tmp_path, table, "Age") == {"age 79": {"Grace"}, "(in no group)": {"001", "Eileen"}}
    with pytest.raises(AurartError, match="no column 'rank'; choose from age, service"):
        groups(tmp_path, table, "rank")
