"""Protects one photo with a standalone file and ONNX Runtime: python protect.py MODEL PHOTO OUTPUT"""

import argparse
import io
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, ImageOps

# Left alone, ONNX Runtime reports each model that it loads to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG"}
JPEG_QUALITY, KEY_BYTES, MARGIN_LEVEL = 92, 64, 128


def frame_size(session: onnxruntime.InferenceSession) -> tuple[int, int]:
    """Return the width and the height of the frames that a standalone file takes."""
    shapes = {each.name: each.shape for each in session.get_inputs()}
    if list(shapes) != ["image", "key"]:
        raise ValueError("not a file from `aurart fuse --standalone`")
    return shapes["image"][2], shapes["image"][1]


def read_photo(path: Path, size: tuple[int, int]) -> np.ndarray:
    """Decode a photo upright, in sRGB and on white, and scale it to just fit inside `size`."""
    photo = ImageOps.exif_transpose(Image.open(path))
    if photo.mode in ("RGB", "RGBA") and (profile := photo.info.get("icc_profile")):
        ImageCms.profileToProfile(photo, io.BytesIO(profile), ImageCms.createProfile("sRGB"), inPlace=True)
    # Transparency can draw a face that the model would not see.
    flat = Image.alpha_composite(Image.new("RGBA", photo.size, "white"), photo.convert("RGBA"))
    return np.asarray(ImageOps.contain(flat.convert("RGB"), size, Image.Resampling.LANCZOS))


def protect(session: onnxruntime.InferenceSession, photo: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the protected copy of a photo that fits inside the frame, and how many faces were found."""
    (width, height), (rows, columns) = frame_size(session), photo.shape[:2]
    top, left = (height - rows) // 2, (width - columns) // 2
    place = np.s_[0, top : top + rows, left : left + columns]
    frame = np.full((1, height, width, 3), MARGIN_LEVEL, np.uint8)
    frame[place] = photo
    key = np.frombuffer(secrets.token_bytes(KEY_BYTES), np.uint8)[None]
    protected, scores = session.run(["protected", "scores"], {"image": frame, "key": key})
    if not (protected.any() and scores.any()):
        raise ValueError("no face was found, or more than the model has room for, so nothing was written")
    return protected[place], int(np.count_nonzero(scores))


def write_photo(pixels: np.ndarray, path: Path) -> None:
    """Save pixels, and so no metadata, as a new file."""
    if path.suffix.lower() not in FORMATS:
        raise ValueError("the name must end in .jpg or .png")
    with path.open("xb") as file:
        Image.fromarray(pixels).save(file, FORMATS[path.suffix.lower()], quality=JPEG_QUALITY)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Exit with the file's name and the cause if the block fails."""
    try:
        yield
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        sys.exit(f"{path}: {getattr(error, 'strerror', None) or error}")


def main() -> None:
    """Run the command."""
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "photo", "output"):
        parser.add_argument(name, type=Path)
    paths = parser.parse_args()
    with naming(paths.model):
        session = onnxruntime.InferenceSession(paths.model.read_bytes(), providers=["CPUExecutionProvider"])
        size = frame_size(session)
    with naming(paths.photo):
        protected, faces = protect(session, read_photo(paths.photo, size))
    with naming(paths.output):
        write_photo(protected, paths.output)
    print(f"{paths.output}: faces found: {faces}. Check that this is everyone.")


if __name__ == "__main__":
    main()
