"""Lays pictures side by side on one sheet, so that one run of a network sees them all."""

from collections.abc import Sequence

from auramask_rt.export.graphs import ops
from auramask_rt.export.graphs.tensor import Tensor


def pack(pictures: Sequence[Tensor], multiple: int) -> tuple[Tensor, list[tuple[int, int]]]:
    """Return a narrow sheet whose sides divide by `multiple`, and the left and top of each picture on it.

    Args:
        pictures: planes of [1, channels, height, width], largest first.
    """
    corners: dict[int, tuple[int, int]] = {}

    def fill(left: int, top: int, width: int, height: int) -> Tensor | None:
        """Put the first picture that fits in the corner, then fill the room under it and the room on its right."""
        for index, picture in enumerate(pictures):
            rows, columns = picture.shape[2:]
            if index not in corners and rows <= height and columns <= width:
                corners[index] = left, top
                column = _joined(picture, fill(left, top + rows, columns, height - rows), 2, height)
                return _joined(column, fill(left + columns, top, width - columns, height), 3, width)
        return None

    height, width = (-(-max(each.shape[axis] for each in pictures) // multiple) * multiple for axis in (2, 3))
    while (sheet := fill(0, 0, width, height)) is None or len(corners) < len(pictures):
        corners.clear()
        width += multiple
    return sheet, [corners[index] for index in range(len(pictures))]


def _joined(first: Tensor, second: Tensor | None, axis: int, length: int) -> Tensor:
    """Put `second`, or else zeros, after `first`, to make up `length` along `axis`."""
    if second is not None:
        return ops.concatenate([first, second], axis)
    return ops.pad(first, (0, length - first.shape[axis]), *[(0, 0)] * (3 - axis))
