"""Makes the pictures that an HTML report carries inside itself."""

import base64
import io

import numpy as np
from PIL import Image

from auramask_rt.runtime.faces.alignment import CROP_TEMPLATE, crop_face

SIDE = 224


def data_url(content: bytes, kind: str) -> str:
    """Return a `data:` URL for an encoded picture whose `kind` is "png" or "jpeg"."""
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def thumbnail(image: np.ndarray, landmarks: np.ndarray) -> str:
    """Crop the face at `landmarks`, with some room around it, and return it as a `data:` URL."""
    encoded = io.BytesIO()
    face = crop_face(image, landmarks, CROP_TEMPLATE * 1.4 + 22, (SIDE, SIDE)).pixels
    Image.fromarray(face).save(encoded, "JPEG", quality=90)
    return data_url(encoded.getvalue(), "jpeg")
