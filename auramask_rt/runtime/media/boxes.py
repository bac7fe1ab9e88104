"""Finds the crop and the colour tags that an AVIF states and Pillow doesn't pass on.

An AVIF is a tree of "boxes" (ISO/IEC 14496-12), each with a length and a four-letter type.
"""

import struct
from collections.abc import Iterator

Box = tuple[bytes, memoryview]

# How many bytes of a box's own come before the boxes inside it.
OWN_BYTES = {b"meta": 4, b"stsd": 8, b"av01": 78}
TRACK_DESCRIPTIONS = (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"av01")


def avif_properties(content: bytes, *, animated: bool) -> list[Box]:
    """Return the boxes that describe the main picture, or an animation's frames."""
    file = memoryview(content)
    if animated:
        return list(_boxes_in(_find(file, *TRACK_DESCRIPTIONS)))
    primary = _find(file, b"meta", b"pitm")
    item = int.from_bytes(primary[4:], "big")
    properties = list(_boxes_in(_find(file, b"meta", b"iprp", b"ipco")))
    tables = (body for kind, body in _boxes_in(_find(file, b"meta", b"iprp")) if kind == b"ipma")
    return [properties[index - 1] for table in tables for index in _associations(table, item) if index]


def clean_aperture(clap: memoryview, width: int, height: int) -> tuple[slice, slice]:
    """Return the rows and the columns that a "clap" box keeps. It gives a size, and the centre's offset."""
    fractions = struct.unpack_from(">4IiIiI", clap)
    if not all(fractions[1::2]):
        raise ValueError("its crop is not valid")
    across, down, right, lower = (top / bottom for top, bottom in zip(fractions[::2], fractions[1::2], strict=True))
    return _centred(down, lower, height), _centred(across, right, width)


def _centred(length: float, offset: float, whole: int) -> slice:
    start = int((whole - length) / 2 + offset)
    kept = range(max(start, 0), min(start + round(length), whole))
    if not kept:
        raise ValueError("its crop lies outside its picture")
    return slice(kept.start, kept.stop)


def _boxes_in(content: memoryview) -> Iterator[Box]:
    while len(content) >= 8:
        length, kind = struct.unpack_from(">I4s", content)
        header = 16 if length == 1 else 8
        length = int.from_bytes(content[8:16], "big") if length == 1 else length or len(content)
        yield kind, content[header + OWN_BYTES.get(kind, 0) : length]
        content = content[max(length, header) :]


def _find(content: memoryview, *path: bytes) -> memoryview:
    """Return the content of the first box down `path`, which is empty if there is none."""
    if not path:
        return content
    found = (_find(body, *path[1:]) for kind, body in _boxes_in(content) if kind == path[0])
    return next(filter(len, found), content[:0])


def _associations(ipma: memoryview, item: int) -> Iterator[int]:
    """Yield the numbers of an item's properties. Each one's top bit only says whether it is essential."""
    id_bytes, index_bytes, at = 4 if ipma[0] else 2, 1 + (ipma[3] & 1), 8
    for _ in range(int.from_bytes(ipma[4:8], "big")):
        start = at + id_bytes + 1
        owner, at = int.from_bytes(ipma[at : start - 1], "big"), start + ipma[start - 1] * index_bytes
        if owner == item:
            for each in range(start, at, index_bytes):
                yield int.from_bytes(ipma[each : each + index_bytes], "big") % (1 << 8 * index_bytes - 1)
