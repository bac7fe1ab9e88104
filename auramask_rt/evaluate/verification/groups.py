"""Reads the CSV file that puts people into groups, such as by age or ethnicity."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path

from auramask_rt.evaluate.verification.pairs import Pairs, read_text
from auramask_rt.runtime.errors import AurartError

DELIMITERS = ",;\t|"
UNGROUPED = "(in no group)"
Rows = dict[int, list[str]]
"""The cells of each row that has any, by its line number."""


def with_groups(pairs: Pairs, path: Path, columns: Sequence[str] = ()) -> Pairs:
    """Return `pairs` with the groups that a CSV file gives.

    Args:
        path: a file with a header and a row for each person, whose name is in the first column. Titles above the
            header are skipped.
        columns: the columns whose values are the groups. By default all but the first.
    """
    people = set(pairs.people.values())
    names = set(map(_name_key, people))
    text = read_text(path)
    # The right delimiter is the one that leaves the people's names alone in the first column.
    rows = max((_rows(text, each, path) for each in DELIMITERS), key=lambda rows: len(_rows_of(names, rows)))
    if not (measured := _rows_of(names, rows)):
        raise AurartError(
            f"{path}: names nobody who is measured, such as {min(people)}, in its first column. It needs a header, "
            "and then a row for each person: the name, then the groups."
        )
    header = _header(rows, measured, path)
    titles = [_key(title) for title in header]
    if unknown := [column for column in columns if _key(column) not in titles[1:]]:
        raise AurartError(f"{path}: has no column {unknown[0]!r}; choose from {', '.join(filter(None, header[1:]))}")
    chosen = [at for at, title in enumerate(titles) if at and title and (not columns or title in map(_key, columns))]

    groups_of: dict[str, set[str]] = {}
    spellings: dict[str, str] = {}
    for line, row in measured.items():
        if len(row) > len(header):
            raise AurartError(f"{path}, line {line}: has {len(row)} cells, and the header has {len(header)}")
        named = [f"{header[at]} {row[at]}" for at in chosen if at < len(row) and row[at]]
        theirs = {spellings.setdefault(_key(group), group) for group in named}
        if groups_of.setdefault(_name_key(row[0]), theirs) != theirs:
            raise AurartError(f"{path}, line {line}: gives {row[0]} other groups than an earlier line does")
    groups = {
        group: {person for person in people if group in groups_of.get(_name_key(person), ())}
        for group in sorted(spellings.values(), key=_key)
    }
    if not groups:
        raise AurartError(f"{path}: puts none of the people who are measured into a group")
    # A misspelt name must not drop someone from the figures unseen.
    if others := people.difference(*groups.values()):
        groups[UNGROUPED] = others
    return replace(pairs, groups=groups)


def _key(text: str) -> str:
    """Ignore letter case, the width of characters, and the ".0" that pandas gives a whole number."""
    return re.sub(r"(?<=\d)\.0$", "", unicodedata.normalize("NFKC", text).casefold())


def _name_key(name: str) -> str:
    """A spreadsheet saves the name 001 as 1."""
    return _key(name).lstrip("0")


def _rows(text: str, delimiter: str, path: Path) -> Rows:
    reader, rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), {}
    try:
        for row in reader:
            cells = [" ".join(cell.split()) for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if len(cells) > 1:
                rows[reader.line_num] = cells
    except csv.Error as error:
        raise AurartError(f"{path}, line {reader.line_num}: not CSV ({error})") from error
    return rows


def _rows_of(names: Container[str], rows: Rows) -> Rows:
    return {line: row for line, row in rows.items() if row[0] and _name_key(row[0]) in names}


def _header(rows: Rows, measured: Rows, path: Path) -> list[str]:
    """Find the header among the rows above the first measured person, where titles and other people may be too."""
    first = min(measured)
    width = Counter(map(len, measured.values())).most_common(1)[0][0]
    values = Counter((at, _key(cell)) for row in rows.values() for at, cell in enumerate(row))

    def is_person(row: list[str]) -> bool:
        return any(cell.isdecimal() or values[at, _key(cell)] > 1 for at, cell in enumerate(row) if cell)

    above = {line: row for line, row in rows.items() if line < first and len(row) >= width}
    # A header that is repeated further down, or has a number for a title, looks like a person.
    candidates = [line for line, row in above.items() if not is_person(row)] or [
        line for line, row in above.items() if not any(set(row[1:]) & set(each[1:]) for each in measured.values())
    ]
    if not candidates:
        raise AurartError(f"{path}: needs a header above line {first}, with a title for each column")
    if len(candidates) > 1:
        raise AurartError(
            f"{path}: line {candidates[0]} or line {candidates[1]} could be the header. "
            "Remove the one that is a title, or a person who is not measured."
        )
    return rows[candidates[0]]
