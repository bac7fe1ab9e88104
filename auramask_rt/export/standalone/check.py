"""Holds a standalone file to the runtime, and keeps a test case beside it for whoever runs it elsewhere."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from auramask_rt.evaluate.quality.measures import output_psnr
from auramask_rt.export.faces import sample_frame
from auramask_rt.export.fused import LOWEST_PSNR
from auramask_rt.export.standalone.pyramid import full_size_pixels
from auramask_rt.export.standalone.settings import StandaloneSettings
from auramask_rt.runtime.backends.base import Backend
from auramask_rt.runtime.defenses.keys import KEY_BYTES
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.face import overlaps
from auramask_rt.runtime.files import atomic_path
from auramask_rt.runtime.options import EFFORTS
from auramask_rt.runtime.protector import Protector

TEST_KEY = (np.arange(KEY_BYTES) ** 2 * 97 + 41).astype(np.uint8)
TEST_SUFFIXES = (".test-input.png", ".test-key.bin", ".test-expected.png")
LEAST_OVERLAP = 0.8
# How much nearer to the runtime's face the file's must be than the look alone is, in dB.
LEAST_GAIN = 4


@dataclass(frozen=True, eq=False)
class Trial:
    """One frame, what a standalone file made of it, and how well that agrees with the runtime on the face, in dB."""

    frame: np.ndarray
    protected: np.ndarray
    agreement: float
    look_agreement: float
    """The same for the look alone, which is what a file that failed to change the face would reach."""


def compare_with_runtime(backend: Backend, protector: Protector, settings: StandaloneSettings) -> Trial:
    """Run a standalone file on a face and on an empty frame. Raise `AurartError` if it gets either wrong."""
    frame, _, side = sample_frame(settings.size)
    # The sample's edge is smeared over the rest of the frame, where a detector may see anything.
    frame[side:] = frame[:, side:] = empty_level = 128
    empty = np.full_like(frame, empty_level)
    result, faceless = (backend.run({"image": each[None], "key": TEST_KEY[None]}) for each in (frame, empty))
    if not settings.allow_no_face and faceless["protected"].any():
        raise AurartError("It lets a frame with no face through.")
    if settings.allow_no_face and output_psnr(faceless["protected"][0], protector.look(empty)) < LOWEST_PSNR:
        raise AurartError("It gives a frame with no face another look than the runtime does.")
    faces = protector.detector(frame, full_size_pixels(protector.effort))[:1]
    if not faces or overlaps(faces[0].box[None], result["boxes"][0]).max() < LEAST_OVERLAP:
        raise AurartError("It does not find the test face where the runtime does.")
    if not (protected := result["protected"][0]).any():
        raise AurartError("It blanks the test frame. A larger --max-area may let it through.")
    expected = protector.render(frame, faces, [TEST_KEY], steps=EFFORTS[protector.effort].video, in_clip=True)
    square = np.s_[:side, :side]
    trial = Trial(
        frame, protected, *(output_psnr(each[square], expected[square]) for each in (protected, protector.look(frame)))
    )
    if trial.agreement < trial.look_agreement + LEAST_GAIN:
        raise AurartError(
            f"On a face it agrees with the runtime to only {trial.agreement:.1f} dB, "
            f"where the look alone reaches {trial.look_agreement:.1f}."
        )
    return trial


def free_test_paths(output: Path) -> list[Path]:
    """Name the test case's files beside `output`. Raise `AurartError` if one exists and is not from an export."""
    paths = [output.with_suffix(suffix) for suffix in TEST_SUFFIXES]
    are_ours = paths[1].is_file() and paths[1].read_bytes() == TEST_KEY.tobytes()
    if not are_ours and (taken := [path for path in paths if path.exists()]):
        raise AurartError(f"{taken[0]}: exists and is not from an earlier export. Choose another name with -o.")
    return paths


def write_test_case(trial: Trial, paths: list[Path]) -> None:
    """Write the trial's frame, the key and the result at the paths from `free_test_paths`."""
    frame_path, key_path, result_path = paths
    with atomic_path(key_path) as partial:
        partial.write_bytes(TEST_KEY.tobytes())
    for path, pixels in ((frame_path, trial.frame), (result_path, trial.protected)):
        with atomic_path(path) as partial:
            Image.fromarray(pixels).save(partial)
