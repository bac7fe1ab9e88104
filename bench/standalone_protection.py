"""Compares the standalone file with `apply`: the faces that each finds, and how well each protects them.

python bench/standalone_protection.py JUDGE.onnx THRESHOLD YUNET.onnx SCENES.json PORTRAITS [--photos N] [--effort NAME]

SCENES.json is as for `aurart detector evaluate`. PORTRAITS has photos of one person each, named PERSON_anything.jpg.
"""

import tempfile
from collections import Counter
from contextlib import suppress
from itertools import compress, groupby
from pathlib import Path

import click
import cv2
import numpy as np
import onnx

from auramask_rt import AurartError, Protector
from auramask_rt.evaluate.detection.scenes import read_scenes
from auramask_rt.evaluate.quality.measures import face_quality
from auramask_rt.export.standalone.check import TEST_KEY
from auramask_rt.export.standalone.graph import standalone_graph
from auramask_rt.export.standalone.settings import StandaloneSettings
from auramask_rt.runtime.backends import installed_backends, open_backend
from auramask_rt.runtime.defenses.keys import draw_key
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.face import SAME_FACE_OVERLAP, central_face, overlaps
from auramask_rt.runtime.faces.recogniser import Recogniser
from auramask_rt.runtime.media.folders import photos_in
from auramask_rt.runtime.media.photo import read_photo
from auramask_rt.runtime.options import DEFAULT_EFFORT, EFFORTS
from auramask_rt.runtime.parallel import parallel_map

SMALLEST, JPEG_QUALITY, CROWD = 40, 75, 16
KINDS, TOOLS = ("confident", "annotated as faces", "all"), ("apply", "standalone")
# The smaller frame is quicker, and is searched from the same level as a 720p frame.
SCENE_FRAME, PORTRAIT_FRAME = (1280, 720), (800, 448)


def opened(protector, settings, outputs=("protected", "boxes", "scores")):
    model = standalone_graph(protector, settings)
    kept = [each for each in model.graph.output if each.name in outputs]
    del model.graph.output[:]
    model.graph.output.extend(kept)
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, path := Path(folder, "frame.onnx"))
        backend = open_backend(path, "openvino" if "openvino" in installed_backends() else "onnxruntime")
    return lambda frame, key=TEST_KEY: {
        name: each[0] for name, each in backend.run({"image": frame[None], "key": key[None]}).items()
    }


def fitted(photo, size):
    shrink = min(size[0] / photo.shape[1], size[1] / photo.shape[0])
    return cv2.resize(photo, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA) if shrink < 1 else photo


def framed(photo, size):
    """The photo at the top left of a frame of its mean colour, so that a face keeps its size in pixels."""
    frame = np.full((*size[::-1], 3), cv2.mean(photo)[:3], np.uint8)
    frame[: photo.shape[0], : photo.shape[1]] = photo
    return frame


def compare_detection(protector, scenes):
    roomy = opened(protector, StandaloneSettings(SCENE_FRAME, CROWD), ("boxes", "scores"))
    default = opened(protector, StandaloneSettings(SCENE_FRAME))

    def count(path):
        photo = fitted(original := read_photo(path).pixels, SCENE_FRAME)
        faces, frame = protector.detect(photo), framed(photo, SCENE_FRAME)
        # With no confident face, `apply` changes nothing.
        faces = faces if any(map(protector.detector.is_confident, faces)) else []
        result = default(frame)
        # A larger crowd is blanked whatever is found in it.
        has_room = len(faces) <= CROWD
        box_sets = (
            (roomy(frame) if has_room else result)["boxes"],
            result["boxes"],
            scenes[path][0] * len(photo) / len(original),
        )
        passed, fits = bool(result["protected"].any()), 0 < len(faces) <= StandaloneSettings.max_faces
        counts = Counter(passed=int(passed), fits=int(fits), both=int(fits and passed))
        for face in (each for each in faces if each.size >= SMALLEST):
            found, changed, is_real = ((overlaps(face.box[None], each) >= SAME_FACE_OVERLAP).any() for each in box_sets)
            for kind in compress(KINDS, (protector.detector.is_confident(face), is_real, True)):
                counts.update({kind: int(has_room), (kind, "found"): int(has_room and found)})
                counts[kind, "bare"] += passed and not changed
        return counts

    counts = sum(parallel_map(count, list(scenes)), Counter())
    click.echo(f"{len(scenes)} scenes in 720p frames. Of apply's detections of {SMALLEST} px and up:")
    for kind in KINDS:
        total, found = counts[kind], counts[kind, "found"]
        click.echo(
            f"  {kind}: {found} of {total} ({found / max(total, 1):.1%}) found in scenes of up to {CROWD}; "
            f"{counts[kind, 'bare']} bare in a frame that the default file lets through"
        )
    click.echo(
        f"  The default file lets {counts['passed']} frames through, among them {counts['both']} of the "
        f"{counts['fits']} in which apply changes at most {StandaloneSettings.max_faces} detections"
    )


def photo_pairs(folder, count):
    """One photo of each of `count` people, with another of theirs where there is one. Those who have one come first."""
    people = [list(each) for _, each in groupby(sorted(photos_in([folder])), lambda path: path.stem.rsplit("_", 1)[0])]
    return sorted((paths[:2] for paths in people), key=len, reverse=True)[:count]


def compare_protection(protector, judge, threshold, detector, pairs):
    standalone = opened(protector, StandaloneSettings(PORTRAIT_FRAME))

    def embedded(photo):
        face = central_face(detector(photo), photo.shape)
        return (face, judge.embed_face(photo, face)) if face else (None, None)

    def outputs(photo, key):
        with suppress(AurartError):
            yield "apply", protector.protect(photo).image
        if (frame := standalone(framed(photo, PORTRAIT_FRAME), key)["protected"]).any():
            yield "standalone", frame[: photo.shape[0], : photo.shape[1]]

    def judged(work):
        """By tool: whether it matches its original and the other photo, its cosine with the first, and its SSIM."""
        photo, *others = (fitted(read_photo(path).pixels, PORTRAIT_FRAME) for path in work[1])
        (face, own), other = embedded(photo), embedded(others[0])[1] if others else None
        rows, look = {}, protector.look(photo)
        for tool, output in outputs(photo, draw_key(np.random.default_rng(work[0]))) if face else ():
            posted = cv2.imencode(".jpg", output[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
            posted = cv2.imdecode(posted, cv2.IMREAD_COLOR_RGB)
            after = judge.embed_face(posted, detector.refine(posted, face))
            recalled = np.nan if other is None else after @ other > threshold
            rows[tool] = after @ own > threshold, recalled, after @ own, face_quality(look, output, face.landmarks)[0]
        return rows

    results = list(parallel_map(judged, list(enumerate(pairs))))
    shared = [rows for rows in results if len(rows) == len(TOOLS)]
    click.echo(
        f"{len(pairs)} portraits under {protector.look.name}, after JPEG {JPEG_QUALITY}, judged by {judge.name}. "
        f"The figures are for the {len(shared)} that both wrote."
    )
    for tool in TOOLS:
        own, recall, cosine, ssim = np.ma.masked_invalid([rows[tool] for rows in shared]).mean(axis=0).filled(np.nan)
        click.echo(
            f"  {tool:10} wrote {sum(tool in rows for rows in results)}; matches the original {own:.1%}, "
            f"another photo {recall:.1%}; cosine {cosine:.3f}; face SSIM {ssim:.3f}"
        )


@click.command()
@click.argument("judge", type=Path)
@click.argument("threshold", type=float)
@click.argument("yunet")
@click.argument("scenes", type=Path)
@click.argument("portraits", type=Path)
@click.option("--photos", default=120, help="How many of the portraits to protect.")
@click.option("--effort", default=DEFAULT_EFFORT, type=click.Choice(list(EFFORTS)))
@click.option("--look")
def main(judge, threshold, yunet, scenes, portraits, photos, effort, look):
    cv2.setNumThreads(1)
    protector = Protector(look=look, effort=effort, seed=0, backend="onnxruntime")
    compare_detection(protector, read_scenes(scenes))
    compare_protection(protector, Recogniser(judge), threshold, Detector(yunet), photo_pairs(portraits, photos))


if __name__ == "__main__":
    main()
