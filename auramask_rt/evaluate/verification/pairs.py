"""Tells which photos are of one person: from a pairs file in LFW's form, or from the names in a folder."""

import re
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.media.folders import photos_in


@dataclass(frozen=True)
class Pairs:
    """The photos to measure on."""

    same: list[tuple[Path, Path]]
    """The pairs of photos that show one person."""
    people: dict[Path, str]
    """Every photo, and whom it shows."""
    groups: dict[str, set[str]] = field(default_factory=dict)
    """The people of each group that gets figures of its own."""


def read_pairs(path: Path, folder: Path | None = None) -> Pairs:
    """Read a pairs file, or pair the photos in a folder.

    Args:
        path: a file with lines of `name 1 2` or `name 1 other 2`, or a folder of `PERSON_anything.jpg` or
            `PERSON/anything.jpg`.
        folder: where a file's photos are, as `name/name_0001.jpg`. By default beside the file.
    """
    pairs = _from_folder(path) if path.is_dir() else _from_file(path, folder or path.parent)
    if not pairs.same or len(set(pairs.people.values())) < 2:
        raise AurartError(f"{path}: needs a same-person pair, and photos of at least two people")
    return pairs


def strangers_in(gallery: Path, pairs: Pairs) -> list[Path]:
    """List the photos in `gallery`, without those that are measured or are named after a person who is.

    A person's own photos would push their other photo down a search's results, and so flatter a defense.
    """
    photos, names = {path.resolve() for path in pairs.people}, set(pairs.people.values())
    return [
        path
        for path in photos_in([gallery])
        if path.resolve() not in photos and names.isdisjoint({_person(path, gallery), _name_in(path)})
    ]


def read_text(path: Path) -> str:
    """Read a user's text file, which may begin with a byte order mark."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise AurartError(f"{path}: not a readable UTF-8 file ({error})") from error


def _name_in(photo: Path) -> str:
    return photo.stem.rsplit("_", 1)[0]


def _person(photo: Path, folder: Path) -> str:
    return _name_in(photo) if photo.parent == folder else str(photo.parent.relative_to(folder))


def _from_folder(folder: Path) -> Pairs:
    """Each person's photos are paired in order, so no photo is in two pairs."""
    people = {path: _person(path, folder) for path in photos_in([folder])}
    same: list[tuple[Path, Path]] = []
    for _, group in groupby(sorted(people, key=people.__getitem__), people.__getitem__):
        photos = list(group)
        same += zip(photos[::2], photos[1::2], strict=False)
    return Pairs(same, people)


def _from_file(path: Path, folder: Path) -> Pairs:
    same: list[tuple[Path, Path]] = []
    people: dict[Path, str] = {}
    names = {each.name for each in folder.iterdir() if each.is_dir()}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        # The copies of LFW's pairs in CSV form have commas.
        fields = re.findall(r'[^\s,;|"]+', line)
        # LFW's files begin with their counts of folds and pairs.
        if len(fields) <= 2 and all(each.isdecimal() for each in fields):
            continue
        if len(fields) == 3:
            fields.insert(2, fields[0])
        if len(fields) != 4 or not (fields[1] + fields[3]).isdecimal():
            if not people and fields[0] not in names:
                continue  # a title, a header or a spreadsheet's `sep=` line
            raise AurartError(f"{path}, line {number}: expected 'name 1 2' or 'name 1 other 2', not {line[:60]!r}")
        first, second = (folder / name / f"{name}_{int(index):04d}.jpg" for name, index in (fields[:2], fields[2:]))
        for photo in (first, second):
            if not photo.is_file():
                raise AurartError(f"{path}, line {number}: there is no {photo}")
            people[photo] = photo.parent.name
        if first == second:
            raise AurartError(f"{path}, line {number}: pairs a photo with itself")
        if fields[0] == fields[2]:
            same.append((first, second))
    if not people:
        raise AurartError(f"{path}: has no line of the form 'name 1 2' or 'name 1 other 2'")
    return Pairs(same, dict(sorted(people.items())))
