"""Tells which file is the protected copy of which original, by their names."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from auramask_rt.runtime.media.opening import output_suffix

# What Fawkes and LowKey add to a name.
ADDED = re.compile(r"(_(min|low|mid|high))?_cloaked$|_attacked$")
Likeness = tuple[int, bool, bool, bool]
"""Orders the candidates: by shared folders, then by a tool's mark, the same suffix, and the suffix `apply` gives."""


def find_copies(originals: list[Path], copies: list[Path]) -> dict[Path, Path]:
    """Return each original's copy, where it has one.

    A copy belongs to the one original whose path ends most like its own. A tool may have changed the extension.
    """
    by_stem = defaultdict(list)
    for original in originals:
        by_stem[_stem(original)].append(original)
        if output_suffix(original) != original.suffix:
            # `apply` writes clip.avi.mp4 where clip.mp4 is taken.
            by_stem[unicodedata.normalize("NFC", original.name)].append(original)
    claims: dict[Path, tuple[Likeness, Path]] = {}
    for copy in copies:
        ranked = sorted(((_likeness(each, copy), each) for each in by_stem[_stem(copy)]), reverse=True)
        if ranked and (len(ranked) == 1 or ranked[0][0] > ranked[1][0]):
            likeness, original = ranked[0]
            # Fawkes leaves its copies beside the originals.
            claims[original] = max(claims.get(original, (likeness, copy)), (likeness, copy))
    return {original: copy for original, (_, copy) in claims.items()}


def _stem(path: Path) -> str:
    return ADDED.sub("", unicodedata.normalize("NFC", path.stem))


def _likeness(original: Path, copy: Path) -> Likeness:
    folders = zip(reversed(original.parent.parts), reversed(copy.parent.parts), strict=False)
    shared = next((index for index, (ours, theirs) in enumerate(folders) if ours != theirs), len(copy.parent.parts))
    same_depth = len(original.parts) == len(copy.parts)
    is_marked = bool(ADDED.search(copy.stem))
    return 2 * shared + same_depth, is_marked, original.suffix == copy.suffix, output_suffix(original) == copy.suffix
