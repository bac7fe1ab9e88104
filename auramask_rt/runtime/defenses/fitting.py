"""Fits a face defense's fields to one face, by a few gradient steps against the bundled recogniser."""

from collections.abc import Sequence

import cv2
import numpy as np

from auramask_rt.runtime.backends import open_backend
from auramask_rt.runtime.defenses.descent import MIDDLE_PART, descend, softness_of, steering
from auramask_rt.runtime.faces.alignment import INNER_COLUMNS, INNER_ROWS, INNER_SIZE, AlignedCrop, scale_of
from auramask_rt.runtime.faces.recogniser import BUNDLED_RECOGNISER, gradient_path
from auramask_rt.runtime.models.metadata import Fitting

SIZE = (INNER_SIZE, INNER_SIZE)
PLACES = np.indices(SIZE, np.float32)[::-1]


class Fitter:
    """Runs the bundled recogniser's gradient graph on `backend`. Several threads may use it at once."""

    def __init__(self, settings: Fitting, backend: str) -> None:
        self._settings = settings
        # TensorRT-RTX has no FP32 matrix product on Turing, where "auto" goes on to the CPU.
        self._graph = open_backend(gradient_path(BUNDLED_RECOGNISER), "auto" if backend == "tensorrt" else backend)

    def fit(
        self, crop: AlignedCrop, fields: np.ndarray, *, identity: np.ndarray, key: np.ndarray, steps: int
    ) -> np.ndarray:
        """Return the crop's `fields` after some `steps` away from `identity`, the unchanged face's embedding."""
        inner, scale = (INNER_ROWS, INNER_COLUMNS), np.float32(scale_of(crop.matrix))
        face = crop.pixels[inner] / np.float32(255)
        direction, softness = steering(np, self._settings, identity, key), float(softness_of(np, scale))

        def evaluate(current: list[np.ndarray], view: np.ndarray) -> tuple[np.ndarray, list[np.ndarray]]:
            embedding, slopes = self._evaluate(face, current, direction, softness, view)
            return embedding @ identity, slopes

        grey, level = cv2.cvtColor(face, cv2.COLOR_RGB2GRAY), face[MIDDLE_PART].mean()
        planes, kept = descend(
            np, self._settings, cv2.split(fields[inner]), evaluate, grey=grey, level=level, scale=scale, steps=steps
        )
        fields = fields * np.float32(kept)
        fields[inner] = np.stack(planes, axis=-1)
        return fields

    def _evaluate(
        self, face: np.ndarray, fields: Sequence[np.ndarray], direction: np.ndarray, softness: float, view: np.ndarray
    ) -> tuple[np.ndarray, list[np.ndarray]]:
        """Return the changed face's embedding, and the slope of its product with `direction` in each field."""
        warped = cv2.remap(
            face, PLACES[0] + fields[0], PLACES[1] + fields[1], cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )
        gain = np.exp(fields[2])[..., None]
        changed = np.clip(warped * gain + fields[3][..., None], 0, 1)
        seen = face + cv2.GaussianBlur(changed - face, (0, 0), softness) if softness else changed
        image = cv2.warpAffine(seen, view, SIZE, borderMode=cv2.BORDER_REPLICATE).transpose(2, 0, 1)
        result = self._graph.run({"image": np.ascontiguousarray(image)[None], "direction": direction[None]})
        slope = cv2.warpAffine(
            cv2.merge(list(result["gradient"][0])), view, SIZE, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        )
        slope = (cv2.GaussianBlur(slope, (0, 0), softness) if softness else slope) * (changed < 1)
        # The warp is under about a pixel, so the picture's own slopes serve for its gradient.
        effects = (*(cv2.Sobel(changed, -1, *axis, ksize=1, scale=0.5) for axis in ((1, 0), (0, 1))), changed)
        return result["embedding"][0], [cv2.transform(slope * each, np.ones((1, 3))) for each in effects]

    def close(self) -> None:
        """Free what the backend holds."""
        self._graph.close()
