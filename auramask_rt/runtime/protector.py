"""The main job: a change to each face, a look over the whole picture, and a check that the faces no longer match."""

import hashlib
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from auramask_rt.runtime.defenses.base import Change, FaceRequest
from auramask_rt.runtime.defenses.fitting import Fitter
from auramask_rt.runtime.defenses.frame import fitted
from auramask_rt.runtime.defenses.keys import draw_key, key_source
from auramask_rt.runtime.defenses.network import open_network
from auramask_rt.runtime.errors import AurartError, NoFaceError, StillMatchesError
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.face import Face
from auramask_rt.runtime.faces.tracker import Track, track_faces
from auramask_rt.runtime.faces.verifier import Verifier
from auramask_rt.runtime.files import output_path
from auramask_rt.runtime.looks import DEFAULT_LOOK, load_look
from auramask_rt.runtime.media.clip import Target
from auramask_rt.runtime.media.opening import open_media
from auramask_rt.runtime.media.still import Still
from auramask_rt.runtime.models.locations import DEFAULT_DEFENSE, defense_path
from auramask_rt.runtime.options import DEFAULT_EFFORT, EFFORTS, check_options
from auramask_rt.runtime.parallel import parallel_map
from auramask_rt.runtime.results import FileResult, Protected
from auramask_rt.runtime.rewriting import rewrite_clip

# A face that still matches is redone at each of these multiples of its strength, until it no longer does.
REDO_STRENGTHS = (1.2, 1.45, 1.8)
CHECKED_EVERY = 5
"""One frame in this many is checked in a clip."""


class Protector:
    """Protects pictures, clips and files. Load it once, then call it often, from any thread.

    Args:
        defense: a bundled defense's name, or an `.onnx` or `.engine` file from `aurart export`.
        look: one of `LOOKS`, or `"none"` for the picture's own colours. By default the defense's own, which is Moon
            for the bundled ones.
        look_strength: how much of the look to apply, from 0 to 1.
        strength: how much of the defense's change to apply, above 0 and up to 3.
        effort: `"fast"` is the network alone. `"normal"` and `"best"` fit its change to each face, by gradient steps.
        verify: whether to recognise each face again in the finished pixels, and redo or refuse one that still matches.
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
        look_strength: float = 1.0,
        strength: float = 1.0,
        effort: str = DEFAULT_EFFORT,
        verify: bool = True,
        backend: str = "auto",
        detector: str | Path | None = None,
        whole_frame: bool = False,
        seed: int | None = None,
    ) -> None:
        self.verify, self.whole_frame, self.seed = verify, whole_frame, seed
        self.defense = defense_path(defense)
        if self.defense.suffix == ".keras" or self.defense.is_dir():
            raise AurartError(f"{defense}: not an .onnx or .engine file. `aurart export` makes one from a Keras model.")
        self.detector, self.verifier = Detector(detector), Verifier()
        self.backend = open_network(self.defense, backend)
        self.backend_notes = self.backend.notes
        self._kind, metadata = self.backend.defense, self.backend.metadata
        if whole_frame and not self._kind.gives_whole_frames:
            raise AurartError(f"{defense}: a face defense gives no whole frame")
        self.look, self.strength, self.effort = load_look(metadata.look or DEFAULT_LOOK), 1.0, effort
        self._choose(look, look_strength, strength, effort)
        self._fitter = Fitter(metadata.fitting, self.backend.name)

    def with_options(
        self,
        *,
        look: str | None = None,
        look_strength: float | None = None,
        strength: float | None = None,
        effort: str | None = None,
    ) -> "Protector":
        """Return a protector that differs in the options given, and shares this one's loaded models."""
        other = copy(self)
        other._choose(look, look_strength, strength, effort)
        return other

    def _choose(
        self, look: str | None, look_strength: float | None, strength: float | None, effort: str | None
    ) -> None:
        self.strength, self.effort = self.strength if strength is None else strength, effort or self.effort
        check_options(self.strength, self.effort, self.seed)
        self.look = load_look(look or self.look.name, self.look.strength if look_strength is None else look_strength)
        if self.whole_frame and (look or self.strength != 1 or self.look.strength != 1):
            raise AurartError("a whole frame is the network's own output, so it takes no look and no strength")
        try:
            self._kind.check_look(self.look)
        except AurartError as error:
            raise AurartError(f"{self.defense}: {error}") from error

    def detect(self, image: np.ndarray) -> list[Face]:
        """Find the faces in an RGB uint8 picture, highest score first. Tentative detections are among them."""
        return self.detector(check_picture(image))

    def render(
        self,
        image: np.ndarray,
        faces: Sequence[Face],
        keys: Sequence[np.ndarray] | None = None,
        *,
        steps: int | None = None,
        base_image: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return a copy of `image` with `faces` changed and with the look. Unlike `protect`, it checks nothing.

        Args:
            keys: 64 uint8 for each face. By default they are drawn as `seed` says.
            steps: the gradient steps for each face. By default as many as `effort` gives a photo.
            base_image: draw onto this instead of a fresh copy, to add faces to an earlier result.
        """
        steps = EFFORTS[self.effort].photo if steps is None else steps
        identities = [
            self.verifier.identity(image, face) if steps and self._kind.takes_steps else None for face in faces
        ]
        keys = self._draw_keys(check_picture(image), len(faces)) if keys is None else keys
        requests = [self._request(*each, steps) for each in zip(faces, keys, identities, strict=True)]
        return self._render(image, self._kind.plan(self.backend, image, requests), base_image)

    def protect(
        self,
        image: np.ndarray,
        *,
        allow_no_face: bool = False,
        look: str | None = None,
        strength: float | None = None,
    ) -> Protected:
        """Return a protected copy of an RGB uint8 picture. `look` and `strength` hold for this call alone.

        Raises `NoFaceError` where no face is found with confidence, since one may have been missed. With
        `allow_no_face` such a picture gets the look alone. Raises `StillMatchesError` where a face still matches its
        original after it was redone with more strength.
        """
        if look or strength is not None:
            return self.with_options(look=look, strength=strength).protect(image, allow_no_face=allow_no_face)
        return self._protect(image, allow_no_face, np.asarray)

    def _protect(
        self, image: np.ndarray, allow_no_face: bool, as_shown: Callable[[np.ndarray], np.ndarray]
    ) -> Protected:
        """`as_shown` gives what a viewer will see of the output, which is what gets checked."""
        image = fitted(check_picture(image), self.backend.metadata) if self.whole_frame else image
        detections = self.detect(image)
        faces = [face for face in detections if face.score >= self.detector.confident_score]
        if not faces and not allow_no_face:
            raise NoFaceError("no face found")
        # Tentative detections alone could pass off a missed face as protected. Beside a confident one they are changed.
        return self._protect_faces(image, faces, detections[len(faces) :] if faces else [], as_shown)

    def _protect_faces(
        self, image: np.ndarray, faces: list[Face], tentative: list[Face], as_shown: Callable[[np.ndarray], np.ndarray]
    ) -> Protected:
        steps, keys = EFFORTS[self.effort].photo, self._draw_keys(image, len(faces) + len(tentative))
        identities = list(parallel_map(partial(self.verifier.identity, image), faces))
        requests = [
            self._request(face, key, identity, steps)
            for face, key, identity in zip(
                faces + tentative, keys, [*identities, *[None] * len(tentative)], strict=True
            )
        ]
        changes = [] if self.whole_frame else self._kind.plan(self.backend, image, requests)
        for factor in (*(() if self.whole_frame else REDO_STRENGTHS), None):
            output = self.backend(image[None])[0] if self.whole_frame else self._render(image, changes)
            result = (
                replace(self._checked(as_shown(output), faces, identities), image=output)
                if self.verify
                else Protected(output, faces)
            )
            if not result.matching:
                return result
            if factor:
                redone = [self._stronger(faces[at], keys[at], identities[at], factor) for at in result.matching]
                for at, change in zip(result.matching, self._kind.plan(self.backend, image, redone), strict=True):
                    changes[at] = change
        raise StillMatchesError(f"{len(result.matching)} of its {len(faces)} faces still match their originals")

    def _stronger(self, face: Face, key: np.ndarray, identity: np.ndarray, factor: float) -> FaceRequest:
        steps = max(EFFORTS[self.effort].photo, EFFORTS[DEFAULT_EFFORT].photo)
        return replace(self._request(face, key, identity, steps), strength=max(self.strength, 0.85) * factor)

    def _checked(self, output: np.ndarray, faces: list[Face], identities: list[np.ndarray]) -> Protected:
        pairs = list(zip(faces, identities, strict=True))
        similarities = list(parallel_map(lambda pair: self.verifier.similarity(output, *pair), pairs))
        matching = [at for at, each in enumerate(similarities) if not each <= self.verifier.threshold]
        return Protected(output, faces, similarities, matching)

    def _request(self, face: Face, key: np.ndarray, identity: np.ndarray | None, steps: int) -> FaceRequest:
        fit = (
            partial(self._fitter.fit, identity=identity, key=key, steps=steps)
            if steps and identity is not None
            else None
        )
        return FaceRequest(face.landmarks, key, self.strength, fit)

    def _render(self, image: np.ndarray, changes: list[Change], base_image: np.ndarray | None = None) -> np.ndarray:
        return self._kind.render(self.backend, image, changes, self.look, base_image)

    def _draw_keys(self, image: np.ndarray, count: int) -> list[np.ndarray]:
        source = key_source(self.seed, image)
        return [draw_key(source) for _ in range(count)]

    def protect_frames(self, frames: Iterable[np.ndarray]) -> Iterator[Protected]:
        """Yield a protected copy of each frame of a clip, in order. A frame with no face gets the look alone.

        Every fifth frame is checked. One that still matches is reported and not redone, which would flicker.
        """
        if self.whole_frame:
            raise AurartError("a whole frame is given for still photos only")
        keys: list[np.ndarray] = []

        def owned() -> Iterator[np.ndarray]:
            for frame in map(check_picture, frames):
                # One key for the clip: changes that differed from frame to frame would cancel in an average.
                keys.extend(() if keys else self._draw_keys(frame, 1))
                yield frame.copy()  # a reader may fill the same array again

        def protected(numbered: tuple[int, tuple[np.ndarray, list[Track]]]) -> Protected:
            number, (frame, tracks) = numbered
            output = self.render(
                frame, [track.face for track in tracks], keys * len(tracks), steps=EFFORTS[self.effort].video
            )
            faces = [track.face for track in tracks if track.confident]
            if not self.verify or number % CHECKED_EVERY:
                return Protected(output, faces)
            return self._checked(output, faces, [self.verifier.identity(frame, face) for face in faces])

        return parallel_map(protected, enumerate(track_faces(self.detector, owned())))

    def protect_file(self, source: str | Path, destination: str | Path, *, allow_no_face: bool = False) -> list[Face]:
        """Write a protected copy of a photo, an animation or a video, in the same format, and return its faces."""
        source, destination = Path(source), Path(destination)
        if source.exists() and destination.exists() and destination.samefile(source):
            raise AurartError(f"{source}: the output would replace the original")
        with output_path(destination) as unfinished:
            return self.write(source, unfinished, allow_no_face=allow_no_face).faces

    def protect_bytes(
        self, content: bytes, *, name: str | None = None, allow_no_face: bool = False
    ) -> tuple[bytes, FileResult]:
        """Protect a file's `content` in memory, and return the copy's. Errors call the file `name`."""
        target = io.BytesIO()
        result = self.write(content, target, name=name, allow_no_face=allow_no_face)
        return target.getvalue(), result

    def write(
        self, source: Path | bytes, target: Target, *, name: str | None = None, allow_no_face: bool = False
    ) -> FileResult:
        """Protect `source` straight into `target`, which may be left half written if that fails."""
        with open_media(source, name) as media:
            if not isinstance(media, Still):
                if self.whole_frame:
                    raise AurartError(f"{media.name}: a whole frame is given for still photos only")
                return rewrite_clip(media, self.protect_frames, target, allow_no_face=allow_no_face)
            pixels = media.pixels
            try:
                result = self._protect(pixels, allow_no_face, np.asarray if self.whole_frame else media.as_shown)
            except AurartError as error:
                raise type(error)(f"{media.name}: {error}") from error
            media.write(result.image, target, opaque=self.whole_frame)
            return FileResult(result.faces)

    @property
    def options(self) -> dict[str, object]:
        """The arguments that make another protector like this one, apart from its models and its backend."""
        chosen = {name: getattr(self, name) for name in ("strength", "effort", "verify", "whole_frame", "seed")}
        return {"look": None if self.whole_frame else self.look.name, "look_strength": self.look.strength, **chosen}

    @property
    def settings(self) -> str:
        """A digest of the models and the options that decide an output."""
        models = b"".join(path.read_bytes() for path in (self.defense, *self.detector.files))
        chosen = {
            name: float(each) if type(each) is int and name != "seed" else each for name, each in self.options.items()
        }
        return hashlib.sha256(models + repr(chosen).encode()).hexdigest()

    def close(self) -> None:
        """Free what the backends hold, for the protectors from `with_options` too."""
        self._fitter.close()
        self.backend.close()

    def __enter__(self) -> "Protector":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def check_picture(image: np.ndarray) -> np.ndarray:
    """Return `image` if it is an RGB uint8 picture, and raise `AurartError` if not."""
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.shape[2:] != (3,) or not image.size:
        came = f"{image.dtype} of shape {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
        raise AurartError(f"expected an RGB uint8 array of shape (height, width, 3), not {came}")
    return image
