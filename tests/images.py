"""Photos with the tags and the transparency that Pillow has no option for."""

import io
import struct

import cv2
import numpy as np
from PIL import Image

# What to do to a picture so that each EXIF orientation shows it upright again.
STORED_AS = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_90",
    7: "TRANSVERSE",
    8: "ROTATE_270",
}


def stored_for(orientation, pixels):
    image = Image.fromarray(pixels)
    return np.asarray(image.transpose(Image.Transpose[STORED_AS[orientation]]) if orientation > 1 else image)


def padded(pixels, margins):
    """Surround a picture with magenta, which a crop is to cut off. Margins are top, bottom, left and right."""
    return cv2.copyMakeBorder(pixels, *margins, cv2.BORDER_CONSTANT, value=(255, 0, 255, 255))


def clap_box(shape, margins):
    top, bottom, left, right = margins
    size = shape[1] - left - right, 1, shape[0] - top - bottom, 1
    return struct.pack(">I4s4IiIiI", 40, b"clap", *size, left - right, 2, top - bottom, 2)


def cropped_avif(frames, margins, **options):
    """Pillow writes a stand-in profile of the same length as the crop's box, which then takes its place."""
    first, *rest = (Image.fromarray(padded(frame, margins)) for frame in frames)
    options |= {"save_all": True, "append_images": rest, "quality": 90, "speed": 10, "subsampling": "4:4:4"}
    first.save(file := io.BytesIO(), "AVIF", icc_profile=b"x" * 28, **options)
    stand_in, content = struct.pack(">I", 40) + b"colrprof" + b"x" * 28, bytearray(file.getvalue())
    at, number = content.index(b"ipco") + 4, 1
    while not content.startswith(stand_in, at):
        at, number = at + int.from_bytes(content[at : at + 4], "big"), number + 1
    content[content.index(number, content.index(b"ipma") + 15)] |= 0x80  # a crop must be marked as essential
    return bytes(content).replace(stand_in, clap_box(first.size[::-1], margins))


def on_background(rgba, colour):
    image = Image.fromarray(np.asarray(rgba)).convert("RGBA")
    return np.asarray(Image.alpha_composite(Image.new("RGBA", image.size, colour), image).convert("RGB"))


def colour_to_alpha(pixels, colour):
    """As GIMP does it: the most transparent picture that looks like `pixels` on a background of `colour`."""
    colour = np.array(colour, float)
    change = pixels - colour
    alpha = (np.abs(change) / np.maximum(np.where(change > 0, 255 - colour, colour), 1)).max(axis=2, keepdims=True)
    return np.dstack([colour + change / np.maximum(alpha, 1e-6), alpha * 255]).round().astype(np.uint8)


def cut_out(pixels, softness=0):
    """Keep an oval in the middle of the picture."""
    height, width = pixels.shape[:2]
    alpha = np.zeros((height, width), np.uint8)
    cv2.ellipse(alpha, (width // 2, height // 2), (width * 2 // 5, height * 9 // 20), 0, 0, 360, 255, -1)
    return np.dstack([pixels, cv2.GaussianBlur(alpha, (0, 0), softness) if softness else alpha])
