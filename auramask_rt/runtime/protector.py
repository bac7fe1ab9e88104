"""The main job: a change to each face, a look over the whole picture, and a check that the faces no longer match."""

import hashlib
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from pathlib import Path

import numpy as np

from auramask_rt.runtime.choices import NO_CHOICES, Choices
from auramask_rt.runtime.choices.people import Person, person_in
from auramask_rt.runtime.defenses.fitting import Fitter
from auramask_rt.runtime.defenses.keys import draw_key, key_source
from auramask_rt.runtime.defenses.network import open_network
from auramask_rt.runtime.errors import AurartError, naming
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.face import Face
from auramask_rt.runtime.faces.verifier import Verifier
from auramask_rt.runtime.files import output_path
from auramask_rt.runtime.looks import DEFAULT_LOOK, load_look
from auramask_rt.runtime.media.clip import Clip, Target
from auramask_rt.runtime.media.opening import open_media
from auramask_rt.runtime.media.still import Still
from auramask_rt.runtime.models.locations import DEFAULT_DEFENSE, defense_path
from auramask_rt.runtime.options import DEFAULT_EFFORT, EFFORTS, check_options
from auramask_rt.runtime.protection.changer import Changer
from auramask_rt.runtime.protection.frames import clip_change, protect_frames
from auramask_rt.runtime.protection.photo import Draft
from auramask_rt.runtime.protection.rewriting import rewrite_clip
from auramask_rt.runtime.results import FileResult, Protected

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
        with ThreadPoolExecutor(1) as other_core:
            detecting, verifying = other_core.submit(Detector, detector), other_core.submit(Verifier)
            self.backend = open_network(self.defense, backend)
        self.detector, self.verifier = detecting.result(), verifying.result()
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
        verify: bool | None = None,
        seed: int | None = None,
    ) -> "Protector":
        """Return a protector that differs in the options given, and shares this one's loaded models."""
        other = copy(self)
        other.verify, other.seed = self.verify if verify is None else verify, self.seed if seed is None else seed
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

    def person(self, photo: str | Path | bytes, name: str | None = None) -> Person:
        """Recognise the one face in a reference photo, given by its path or its content, to use in `Choices`."""
        with open_media(photo if isinstance(photo, bytes) else Path(photo), name) as media:
            if not isinstance(media, Still):
                raise AurartError(f"{media.name}: a reference must be a photo, not a clip")
            return person_in(media.pixels, media.name, self.detector, self.verifier)

    def render(
        self,
        image: np.ndarray,
        faces: Sequence[Face],
        keys: Sequence[np.ndarray] | None = None,
        *,
        steps: int | None = None,
        base_image: np.ndarray | None = None,
        in_clip: bool = False,
    ) -> np.ndarray:
        """Return a copy of `image` with `faces` changed and with the look. Unlike `protect`, it checks nothing.

        Args:
            keys: 64 uint8 for each face. By default they are drawn as `seed` says.
            steps: the gradient steps for each face. By default as many as `effort` gives a photo.
            base_image: draw onto this instead of a fresh copy, to add faces to an earlier result.
            in_clip: whether the picture is a frame of a clip, whose faces get a stronger change.
        """
        steps = EFFORTS[self.effort].photo if steps is None else steps
        if keys is None:
            source = key_source(self.seed, check_picture(image))
            keys = [draw_key(source) for _ in faces]
        return self._changer.change(image, faces, keys, steps, base_image, in_clip=in_clip)

    def protect(
        self,
        image: np.ndarray,
        *,
        allow_no_face: bool = False,
        look: str | None = None,
        strength: float | None = None,
        choices: Choices = NO_CHOICES,
    ) -> Protected:
        """Return a protected copy of an RGB uint8 picture. `look` and `strength` hold for this call alone.

        Raises `NoFaceError` where no face is found with confidence, since one may have been missed. With
        `allow_no_face` such a picture gets the look alone. Raises `StillMatchesError` where a face still matches its
        original after it was redone with more strength. `choices` says which faces to hide, leave, add or redo.
        """
        protector = self.with_options(look=look, strength=strength) if look or strength is not None else self
        draft = Draft(protector._changer, check_picture(image), choices, allow_no_face=allow_no_face)
        return draft.finish(REDO_STRENGTHS, np.asarray)

    def protect_frames(self, frames: Iterable[np.ndarray]) -> Iterator[Protected]:
        """Yield a protected copy of each frame of a clip, in order. A frame with no face gets the look alone.

        Every fifth frame is checked. One that still matches is reported and not redone, which would flicker.
        """
        return protect_frames(self._changer, CHECKED_EVERY, map(check_picture, frames))

    def protect_file(
        self,
        source: str | Path,
        destination: str | Path,
        *,
        allow_no_face: bool = False,
        choices: Choices = NO_CHOICES,
        keep_dates: bool = False,
    ) -> list[Face]:
        """Write a protected copy of a photo, an animation or a video, in the same format, and return its faces.

        The copy has no metadata, apart from the capture time if `keep_dates` is set.
        """
        source, destination = Path(source), Path(destination)
        if source.exists() and destination.exists() and destination.samefile(source):
            raise AurartError(f"{source}: the output would replace the original")
        with output_path(destination) as target:
            return self.write(source, target, allow_no_face=allow_no_face, choices=choices, keep_dates=keep_dates).faces

    def protect_bytes(
        self,
        content: bytes,
        *,
        name: str | None = None,
        allow_no_face: bool = False,
        choices: Choices = NO_CHOICES,
        keep_dates: bool = False,
    ) -> tuple[bytes, FileResult]:
        """Protect a file's `content` in memory, and return the copy's. Errors call the file `name`."""
        out = io.BytesIO()
        result = self.write(
            content, out, name=name, allow_no_face=allow_no_face, choices=choices, keep_dates=keep_dates
        )
        return out.getvalue(), result

    def write(
        self,
        source: Path | bytes,
        target: Target,
        *,
        name: str | None = None,
        allow_no_face: bool = False,
        choices: Choices = NO_CHOICES,
        keep_dates: bool = False,
    ) -> FileResult:
        """Protect `source` straight into `target`, which may be left half written if that fails."""
        with open_media(source, name, keep_dates=keep_dates) as media:
            return self.write_media(media, target, allow_no_face=allow_no_face, choices=choices)

    def write_media(
        self,
        media: Still | Clip,
        target: Target,
        *,
        allow_no_face: bool = False,
        choices: Choices = NO_CHOICES,
        on_checked: Callable[[Protected, Draft], None] | None = None,
    ) -> FileResult:
        """Do as `write` does with a file from `open_media`. `on_checked` is shown a photo before it is encoded."""
        with naming(media.name):
            if not isinstance(media, Still):
                change = clip_change(self._changer, media, choices, CHECKED_EVERY)
                return rewrite_clip(media, change, target, allow_no_face=allow_no_face)
            draft = Draft(self._changer, media.pixels, choices, allow_no_face=allow_no_face)
            result = draft.finish(REDO_STRENGTHS, np.asarray if self.whole_frame else media.as_shown)
        if on_checked:
            on_checked(result, draft)
        # Transparency is kept only where it draws no face that was found, so it may draw one that was added.
        media.write(result.image, target, opaque=self.whole_frame or any(each.added for each in result.face_results))
        return FileResult(result.faces, face_results=result.face_results)

    @property
    def _changer(self) -> Changer:
        return Changer(
            network=self.backend,
            detector=self.detector,
            fitter=self._fitter,
            verifier=self.verifier,
            look=self.look,
            strength=self.strength,
            steps=EFFORTS[self.effort],
            verify=self.verify,
            whole_frame=self.whole_frame,
            seed=self.seed,
        )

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
