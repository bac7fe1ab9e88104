"""Pictures of two different people, made from the sample photos."""

import io

import cv2
import numpy as np
from PIL import Image

from auramask_rt.runtime.choices.cover import COVER_COLOUR
from auramask_rt.runtime.media.photo import read_photo
from tests.helpers import SAMPLES

COLLINS, HOPPER = SAMPLES / "astronaut.jpg", SAMPLES / "grace_hopper.jpg"
SIDE = 224


def pair():
    """Collins on the left, and Hopper on the right."""
    hopper = cv2.resize(read_photo(HOPPER).pixels[:480, 20:500], (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    return np.hstack([read_photo(COLLINS).pixels[:SIDE, 113 : 113 + SIDE], hopper])


def encoded(pixels, file_format="PNG", **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, file_format, **options)
    return file.getvalue()


def decoded(content):
    return np.asarray(Image.open(io.BytesIO(content)).convert("RGB"))


def left_to_right(results):
    return sorted((each for each in results if each.confident), key=lambda each: each.box)


def inside(image, box):
    left, top, right, bottom = (max(round(each), 0) for each in box)
    return image[top:bottom, left:right]


def is_covered(image, box, tolerance=0):
    return np.abs(inside(image, box).astype(int) - COVER_COLOUR).max() <= tolerance
