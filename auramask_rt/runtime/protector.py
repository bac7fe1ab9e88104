"""The main job: a look over the whole picture, and a defense over each face."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from auramask_rt.runtime.defenses import cover_for
from auramask_rt.runtime.defenses.frame import fitted
from auramask_rt.runtime.defenses.keys import draw_key, key_source
from auramask_rt.runtime.defenses.network import open_network
from auramask_rt.runtime.errors import AurartError, NoFaceError
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.face import Face
from auramask_rt.runtime.faces.tracker import Track, track_faces
from auramask_rt.runtime.files import output_path
from auramask_rt.runtime.looks import DEFAULT_LOOK, load_look
from auramask_rt.runtime.models.locations import BUNDLED
from auramask_rt.runtime.parallel import parallel_map
from auramask_rt.runtime.rewriting import write_protected

DEFAULT_DEFENSE = "face-et"
BUNDLED_DEFENSES = {name: BUNDLED / f"{name}.onnx" for name in (DEFAULT_DEFENSE, "face-base", "face-st")}
MAX_STRENGTH = 3.0


@dataclass(frozen=True, eq=False)
class Protected:
    image: np.ndarray
    faces: list[Face]


class Protector:
    """Load once, then call often, from any thread.

    Args:
        defense: a bundled defense's name, or an `.onnx` or `.engine` file from `aurart export`.
        look: one of `LOOKS`. By default the defense's own, which is Moon for the bundled one.
        strength: how much of the defense's change to apply, above 0 and up to 3.
        backend: one of `BACKENDS`. `"auto"` is the fastest that works here.
        detector: an ONNX file with YuNet's outputs, or `"yunet"` to download that. By default the bundled one.
        whole_frame: give a frame defense's own output for the middle of the picture, at the network's size.
        seed: makes the keys, and so the output, the same whenever the picture is. By default they are fresh.
    """

    def __init__(
        self,
        defense: str | Path = DEFAULT_DEFENSE,
        *,
        look: str | None = None,
        strength: float = 1.0,
        backend: str = "auto",
        detector: str | Path | None = None,
        whole_frame: bool = False,
        seed: int | None = None,
    ) -> None:
        if not 0 < strength <= MAX_STRENGTH:
            raise AurartError(f"strength must be above 0 and at most {MAX_STRENGTH:g}, not {strength:g}")
        if whole_frame and (look or strength != 1):
            raise AurartError("a whole frame is the network's own output, so it takes no look and no strength")
        if seed is not None and seed < 0:
            raise AurartError(f"the seed must be 0 or more, not {seed}")
        self.strength, self.whole_frame, self.seed = strength, whole_frame, seed
        self.defense = defense_path(defense)
        if self.defense.suffix == ".keras" or self.defense.is_dir():
            raise AurartError(f"{defense}: not an .onnx or .engine file. `aurart export` makes one from a Keras model.")
        self.detector = Detector(detector)
        self.backend = open_network(self.defense, backend)
        self.backend_notes = self.backend.notes
        self.look = load_look(look or self.backend.metadata.look or DEFAULT_LOOK)
        self._cover = cover_for(self.backend, self.backend.metadata, self.look, self.defense)
        if whole_frame and self.backend.metadata.kind != "frame":
            raise AurartError(f"{defense}: a face defense gives no whole frame")

    def protect(self, image: np.ndarray, *, allow_no_face: bool = False) -> Protected:
        """A protected copy of an RGB uint8 picture.

        Raises `NoFaceError` where no face is found, since one may have been missed. With `allow_no_face` such a
        picture gets the look alone.
        """
        check_picture(image)
        if self.whole_frame:
            image = fitted(image, self.backend.metadata)
        faces = self.detector(image)
        # Doubtful finds are changed beside a sure one. Alone, they could pass off a missed face as protected.
        if not any(face.score >= self.detector.confident_score for face in faces):
            if not allow_no_face:
                raise NoFaceError("no face found")
            faces = []
        if self.whole_frame:
            return Protected(self.backend(image[None])[0], faces)
        keys = key_source(self.seed, image)
        return Protected(self.cover(image, faces, [draw_key(keys) for _ in faces]), faces)

    def cover(
        self, image: np.ndarray, faces: Sequence[Face], keys: Sequence[np.ndarray], begun: np.ndarray | None = None
    ) -> np.ndarray:
        """The look over a copy of `image`, and the defense over `faces`, each with its key.

        `begun` is an earlier result for this picture, which gets these faces too.
        """
        keyed = [(face.landmarks, key) for face, key in zip(faces, keys, strict=True)]
        return self._cover(image, keyed, self.strength, begun)

    def protect_frames(self, frames: Iterable[np.ndarray]) -> Iterator[Protected]:
        """A protected copy of each frame of a clip, in order. A frame in which no face is found gets the look alone."""
        key = np.empty(0)

        def owned() -> Iterator[np.ndarray]:
            nonlocal key
            for frame in map(check_picture, frames):
                # One key for the clip: changes that differed from frame to frame would cancel in an average.
                key = key if key.size else draw_key(key_source(self.seed, frame))
                yield frame.copy()  # a reader may fill the same array again

        def covered(tracked: tuple[np.ndarray, list[Track]]) -> Protected:
            frame, tracks = tracked
            image = self.cover(frame, [track.face for track in tracks], [key] * len(tracks))
            return Protected(image, [track.face for track in tracks if track.confident])

        return parallel_map(covered, track_faces(self.detector, owned()))

    def protect_file(self, source: str | Path, destination: str | Path, *, allow_no_face: bool = False) -> list[Face]:
        """Write a protected copy of a photo, an animation or a video, in the same format, and return its faces."""
        source, destination = Path(source), Path(destination)
        if source.exists() and destination.exists() and destination.samefile(source):
            raise AurartError(f"{source}: the output would replace the original")
        with output_path(destination) as partial:
            return write_protected(self, source, partial, allow_no_face=allow_no_face)

    @cached_property
    def settings(self) -> str:
        """A digest of everything that decides an output."""
        # The bundled proposal detector changes only with the bundled detector.
        detectors = self.detector.files if self.detector.source else [self.detector.path]
        models = b"".join(path.read_bytes() for path in (self.defense, *detectors))
        chosen = f"{self.look.name} {self.strength:g} {self.whole_frame} {self.seed}"
        return hashlib.sha256(models + chosen.encode()).hexdigest()

    def close(self) -> None:
        self.backend.close()

    def __enter__(self) -> "Protector":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def check_picture(image: np.ndarray) -> np.ndarray:
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
        came = f"{image.dtype} of shape {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
        raise AurartError(f"expected an RGB uint8 array of shape (height, width, 3), not {came}")
    return image


def defense_path(defense: str | Path) -> Path:
    path = BUNDLED_DEFENSES.get(str(defense), Path(defense))
    if not path.exists():
        raise AurartError(f"{defense}: no such file, and no bundled defense ({', '.join(BUNDLED_DEFENSES)})")
    return path
