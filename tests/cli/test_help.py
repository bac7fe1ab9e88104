import click
import pytest

from auramask_rt.cli import main
from tests.helpers import ROOT, aurart


def commands(command=main, path=()):
    yield path, command
    for name, each in getattr(command, "commands", {}).items():
        yield from commands(each, (*path, name))


@pytest.mark.parametrize(("path", "command"), list(commands()), ids=lambda each: getattr(each, "name", ""))
def test_help_explains_every_command_and_option_in_full(path, command):
    result = aurart(*path, "--help")
    printed = " ".join(result.stdout.split())
    assert result.exit_code == 0
    assert command.help.splitlines()[0] in printed
    for option in command.params:
        if isinstance(option, click.Option) and not option.hidden:
            assert option.help, option.name
            assert option.opts[-1] in printed
    # click fills 78 columns of an ordinary terminal.
    narrow = " ".join(click.Context(command, terminal_width=78).get_help().split())
    for name, each in getattr(command, "commands", {}).items():
        assert f"{name} {each.get_short_help_str(limit=1000)}" in narrow


def test_the_main_commands_are_listed():
    listed = [line.split()[0] for line in aurart("--help").stdout.partition("Commands:\n")[2].splitlines()]
    assert {"apply", "audit", "bench", "evaluate", "export", "train"} <= set(listed)


def test_a_group_given_no_command_prints_its_help():
    assert "\nCommands:\n" in aurart("detector").output


def test_no_command_prints_past_the_escaping_of_control_characters():
    sources = (ROOT / "auramask_rt").rglob("*.py")
    assert [path.name for path in sources if "click.echo(" in path.read_text()] == ["terminal.py"]
