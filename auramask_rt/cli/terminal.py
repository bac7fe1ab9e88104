"""Prints text that may hold a file's name, which can contain characters that a terminal would obey."""

import re

import click

# Control characters, line separators, the marks that reverse text, and the surrogates of a name that is not UTF-8.
UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    r"""Return `text` as one line, with each character that a terminal would obey written out, such as `\x1b`."""
    return UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), str(text))


def echo(text: object, *, err: bool = False) -> None:
    """Print `text`, which may have several lines, to standard output or with `err` to standard error.

    Pass a name through `printable` first where a line break in it could pass for a line of ours.
    """
    click.echo("\n".join(map(printable, str(text).split("\n"))), err=err)
