"""Which photos are of one person: from a pairs file in LFW's form, or from the names in a folder."""

import csv
import re
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.media.folders import photos_in


@dataclass(frozen=True)
class Pairs:
    same: list[tuple[Path, Path]]
    people: dict[Path, str]
    """Every photo, and whom it shows."""
    groups: dict[str, set[str]] = field(default_factory=dict)
    """The people of each group for which recall is told apart."""


def read_pairs(path: Path, folder: Path | None = None) -> Pairs:
    pairs = _from_folder(path) if path.is_dir() else _from_file(path, folder or path.parent)
    if not pairs.same or len(set(pairs.people.values())) < 2:
        raise AurartError(f"{path}: needs a same-person pair, and photos of at least two people")
    return pairs


def _from_folder(folder: Path) -> Pairs:
    """A photo's person is its subfolder, or else its name up to the last underscore. No photo is in two pairs."""
    people = {
        path: str(path.parent.relative_to(folder)) if path.parent != folder else path.stem.rsplit("_", 1)[0]
        for path in photos_in([folder])
    }
    same: list[tuple[Path, Path]] = []
    for _, group in groupby(sorted(people, key=people.__getitem__), people.__getitem__):
        photos = list(group)
        same += zip(photos[::2], photos[1::2], strict=False)
    return Pairs(same, people)


def _from_file(path: Path, folder: Path) -> Pairs:
    """Lines are `name i j` for one person or `name i other j` for two. Photos are `folder/name/name_000i.jpg`."""
    same, people = [], {}
    for number, line in enumerate(_lines(path), 1):
        # Commas are what the copies of LFW's pairs in CSV form have.
        fields = re.findall(r'[^\s,;"]+', line)
        if len(fields) <= 2 and all(each.isdecimal() for each in fields):
            continue
        if len(fields) == 3:
            fields.insert(2, fields[0])
        if len(fields) != 4 or not (fields[1] + fields[3]).isdecimal():
            raise AurartError(f"{path}, line {number}: expected 'name 1 2' or 'name 1 other 2', not {line[:60]!r}")
        first, second = (folder / name / f"{name}_{int(index):04d}.jpg" for name, index in (fields[:2], fields[2:]))
        for photo in (first, second):
            if not photo.is_file():
                raise AurartError(f"{path}, line {number}: there is no {photo}")
            people[photo] = photo.parent.name
        if fields[0] == fields[2]:
            same.append((first, second))
    return Pairs(same, dict(sorted(people.items())))


def with_groups(pairs: Pairs, path: Path, columns: tuple[str, ...] = ()) -> Pairs:
    """The CSV file names a person in its first column. Each value in `columns`, or in all the others, is a group."""
    lines = [line for line in _lines(path) if line.strip()] or [""]
    rows = csv.reader(lines, delimiter=max(",;\t", key=lines[0].count), skipinitialspace=True)
    header, *table = ([cell.strip() for cell in row] for row in rows)
    if unknown := set(columns) - set(header[1:]):
        raise AurartError(f"{path}: has no column {min(unknown)!r}; choose from {', '.join(header[1:])}")
    # A spreadsheet saves the name 001 as 1.
    by_name = {row[0].lstrip("0"): dict(zip(header, row, strict=False)) for row in table}
    groups: dict[str, set[str]] = {}
    for person in set(pairs.people.values()):
        for column in columns or header[1:]:
            if value := by_name.get(person.lstrip("0"), {}).get(column):
                groups.setdefault(f"{column} {value}", set()).add(person)
    if not groups:
        raise AurartError(f"{path}: needs a header, and then a line for each person: the name, then the groups")
    return replace(pairs, groups=dict(sorted(groups.items())))


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise AurartError(f"{path}: not a readable UTF-8 file ({error})") from error
