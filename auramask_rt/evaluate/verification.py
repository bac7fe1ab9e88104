"""Does a recogniser still match a protected photo with another photo of the person?"""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from auramask_rt.evaluate.pairs import Pairs
from auramask_rt.evaluate.quality import face_quality
from auramask_rt.evaluate.recogniser import FALSE_ACCEPT_RATE, Recogniser, match_threshold, shared_mean, unit
from auramask_rt.runtime.detector import Detector
from auramask_rt.runtime.errors import AurartError, NoFaceError
from auramask_rt.runtime.faces import central_face
from auramask_rt.runtime.parallel import parallel_map
from auramask_rt.runtime.photo import read_photo
from auramask_rt.runtime.protector import Protector

JPEG_QUALITY = 75


@dataclass(frozen=True)
class Judge:
    name: str
    trained_against: bool | None
    threshold: float


@dataclass(frozen=True)
class Row:
    """One treatment of each pair's first photo. Shares are by judge, and None where no pair could be scored."""

    name: str
    scored: int
    missed_by_judge: int
    withheld: int
    """Pairs whose photo `apply` would not have written, having found no face."""
    recall: dict[str, float | None]
    matches_original: dict[str, float | None]
    recall_with_both_treated: dict[str, float | None]
    ssim: float | None = None
    psnr: float | None = None


@dataclass(frozen=True)
class Report:
    pairs: int
    judges: list[Judge]
    rows: list[Row]
    false_accept_rate: float = FALSE_ACCEPT_RATE
    jpeg_quality: int = JPEG_QUALITY


@dataclass(frozen=True)
class _Sighting:
    landmarks: np.ndarray
    embeddings: list[np.ndarray]


class _Panel:
    """The judges, with their own detector and with thresholds from clean photos of different people."""

    def __init__(self, pairs: Pairs, recognisers: Sequence[Recogniser], detector: Detector) -> None:
        self._pairs, self._recognisers, self._detector = pairs, recognisers, detector
        self._clean = self._sightings("originals", pairs.photos, lambda path: read_photo(path).pixels)
        people = np.unique([str(path.parent) for path in self._clean], return_inverse=True)[1]
        if not people.any():
            raise AurartError(f"{detector.path}: found the faces of fewer than two people, too few to set a threshold")
        stacks = [np.array(each) for each in zip(*(seen.embeddings for seen in self._clean.values()), strict=True)]
        self._means = [shared_mean(stack) for stack in stacks]
        self.thresholds = [match_threshold(unit(s - mean), people) for s, mean in zip(stacks, self._means, strict=True)]
        self._treated = sorted({path for pair in pairs.same for path in pair})

    def _sightings(
        self, name: str, paths: list[Path], picture: Callable[[Path], np.ndarray | None]
    ) -> dict[Path, _Sighting]:
        def sight(path: Path) -> _Sighting | None:
            if (image := picture(path)) is None or not (face := central_face(self._detector(image), image.shape)):
                return None
            return _Sighting(
                face.landmarks, [each.embed(each.crop(image, face.landmarks)) for each in self._recognisers]
            )

        results = tqdm(parallel_map(sight, paths), name, len(paths), leave=False, disable=None)
        return {path: sighting for path, sighting in zip(paths, results, strict=True) if sighting}

    def _matches(
        self, firsts: dict[Path, _Sighting], seconds: dict[Path, _Sighting], pairs: list[tuple[Path, Path]]
    ) -> dict[str, float | None]:
        seen = [(firsts[a].embeddings, seconds[b].embeddings) for a, b in pairs if a in firsts and b in seconds]
        shares: dict[str, float | None] = {}
        for index, (recogniser, mean) in enumerate(zip(self._recognisers, self._means, strict=True)):
            cosines = np.array([unit(a[index] - mean) @ unit(b[index] - mean) for a, b in seen])
            shares[recogniser.name] = float(np.mean(cosines > self.thresholds[index])) if seen else None
        return shares

    def measure(
        self,
        name: str,
        treat: Callable[[np.ndarray], np.ndarray],
        look: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> Row:
        """The row for photos posted after `treat`, with face quality against `look` if that is given."""
        withheld, qualities = set(), {}

        def posted(path: Path) -> np.ndarray | None:
            original = read_photo(path).pixels
            try:
                treated = treat(original)
            except NoFaceError:
                withheld.add(path)
                return None
            if look and path in self._clean:
                qualities[path] = face_quality(look(original), treated, self._clean[path].landmarks)
            return through_jpeg(treated)

        seen, same = self._sightings(name, self._treated, posted), self._pairs.same
        scored = sum(first in seen and second in self._clean for first, second in same)
        kept_back = sum(first in withheld for first, _ in same)
        return Row(
            name,
            scored,
            len(same) - scored - kept_back,
            kept_back,
            self._matches(seen, self._clean, same),
            self._matches(seen, self._clean, [(path, path) for path in self._treated]),
            self._matches(seen, seen, same),
            *(np.mean([qualities[path] for path in sorted(qualities)], axis=0).tolist() if qualities else ()),
        )


def evaluate(
    pairs: Pairs, protectors: Sequence[Protector], recognisers: Sequence[Recogniser], detector: Detector
) -> Report:
    """A clean row, then for each protector of one defense a row with its look alone and a protected row."""
    if len({recogniser.name for recogniser in recognisers}) < len(recognisers):
        raise AurartError("two judges have the same file name")
    panel = _Panel(pairs, recognisers, detector)

    def rows_for(protector: Protector) -> list[Row]:
        look = protector.look
        return [
            panel.measure(f"{look.name} alone", look),
            panel.measure(f"{look.name} protected", lambda image: protector.protect(image).image, look),
        ]

    rows = [panel.measure("clean", lambda image: image), *(row for each in protectors for row in rows_for(each))]
    was_target = protectors[0].backend.description.was_trained_against
    judges = [Judge(r.name, was_target(r.sha256), t) for r, t in zip(recognisers, panel.thresholds, strict=True)]
    return Report(len(pairs.same), judges, rows)


def through_jpeg(image: np.ndarray) -> np.ndarray:
    encoded = io.BytesIO()
    Image.fromarray(image).save(encoded, "JPEG", quality=JPEG_QUALITY)
    return np.asarray(Image.open(encoded))
