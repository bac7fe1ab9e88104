"""LFW's pairs files."""

import re
from dataclasses import dataclass
from pathlib import Path

from auramask_rt.runtime.errors import AurartError


@dataclass(frozen=True)
class Pairs:
    same: list[tuple[Path, Path]]
    photos: list[Path]
    """Every photo that the file names. A photo's folder is its person."""


def read_pairs(path: Path, folder: Path | None = None) -> Pairs:
    """Lines are `name i j` for one person or `name i other j` for two. Photos are `folder/name/name_000i.jpg`."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise AurartError(f"{path}: not a readable UTF-8 pairs file ({error})") from error
    same, photos = [], set()
    for number, line in enumerate(lines, 1):
        # Commas are what the copies of LFW's pairs in CSV form have.
        fields = re.findall(r'[^\s,;"]+', line)
        if len(fields) <= 2 and all(field.isdecimal() for field in fields):
            continue
        if len(fields) == 3:
            fields.insert(2, fields[0])
        if len(fields) != 4 or not (fields[1] + fields[3]).isdecimal():
            raise AurartError(f"{path}, line {number}: expected 'name 1 2' or 'name 1 other 2', not {line[:60]!r}")
        first, second = (
            (folder or path.parent) / name / f"{name}_{int(index):04d}.jpg" for name, index in (fields[:2], fields[2:])
        )
        for photo in (first, second):
            if not photo.is_file():
                raise AurartError(f"{path}, line {number}: there is no {photo}")
            photos.add(photo)
        if fields[0] == fields[2]:
            same.append((first, second))
    if not same or len({photo.parent for photo in photos}) < 2:
        raise AurartError(f"{path}: needs a same-person pair, and photos of at least two people")
    return Pairs(same, sorted(photos))
