from tests.helpers import aurart


def test_no_commands_summary_is_cut_short():
    for group in ([], ["detector"]):
        assert "..." not in aurart(*group, "--help").stdout.partition("Commands:")[2]
