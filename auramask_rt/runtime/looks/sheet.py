"""One photo under every look."""

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from auramask_rt.runtime.looks import LOOKS, load_look

COLUMNS, CELL, GAP, CAPTION = 8, 240, 6, 26


def draw_sheet(pixels: np.ndarray) -> np.ndarray:
    """Draw a small copy of the picture under each look, with its name."""
    small = Image.fromarray(pixels)
    small = (
        ImageOps.pad(small, (CELL, CELL))
        if max(small.size) > 3 * min(small.size)
        else ImageOps.contain(small, (CELL, CELL))
    )
    width, height = small.width + GAP, small.height + CAPTION
    sheet = Image.new("RGB", (COLUMNS * width + GAP, -(-len(LOOKS) // COLUMNS) * height + GAP), "white")
    for index, name in enumerate(LOOKS):
        left, top = index % COLUMNS * width + GAP, index // COLUMNS * height + GAP
        sheet.paste(Image.fromarray(load_look(name)(np.asarray(small))), (left, top))
        ImageDraw.Draw(sheet).text((left, top + small.height + 3), name, "black", font_size=15)
    return np.asarray(sheet)
