"""Protects clips, and judges every frame of the encoded output.

python bench/video_protection.py JUDGE.onnx THRESHOLD YUNET.onnx CLIP... [--look NAME] [--live]
"""

import tempfile
from itertools import compress
from pathlib import Path

import click
import numpy as np

from auramask_rt import Live, Protector
from auramask_rt.evaluate.quality.measures import aligned, face_quality
from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.recogniser import Recogniser
from auramask_rt.runtime.media.opening import open_media

SMALLEST, CONFIDENT = 24, 0.8
# Against a clip with the look alone, encoded alike, untouched parts score above this and changed faces below it.
BARE_PSNR = 45
# A look can turn a very dark face into one flat tone. No face is left to judge, and its change is gone with it.
WIPED_OUT, MIDDLE = 2, np.s_[35:100, 30:82]


def frames_of(path):
    with open_media(path) as clip:
        yield from (frame.pixels for frame in clip.frames())


def rewrite_video(path, output, change):
    with open_media(path) as clip:
        clip.rewrite(change, output)


def judged(judge, detector, original, look, output):
    """For each face of one frame: its SSIM and PSNR against the look alone, and its cosine with the original."""
    for face in (each for each in detector(original) if each.size >= SMALLEST and each.score >= CONFIDENT):
        if aligned(look, face.landmarks)[MIDDLE].std() < WIPED_OUT:
            continue
        before = judge.embed(judge.crop(original, face.landmarks))
        after = judge.embed(judge.crop(output, detector.refine(output, face).landmarks))
        yield *face_quality(look, output, face.landmarks), before @ after


def protect_live(protector, clip, output):
    live, held = Live(protector), []

    def shown(frame):
        result = live.protect(frame)
        held.append(result.held)
        return result.image

    rewrite_video(clip, output, lambda frames: map(shown, frames))
    return held


@click.command()
@click.argument("judge", type=Path)
@click.argument("threshold", type=float)
@click.argument("yunet")
@click.argument("clips", nargs=-1, type=Path)
@click.option("--look")
@click.option("--live", is_flag=True, help="Protect as the camera does, and leave out the frames that it holds.")
def main(judge, threshold, yunet, clips, look, live):
    protector, judge, detector = Protector(look=look, seed=0), Recogniser(judge), Detector(yunet)
    for clip in clips:
        with tempfile.TemporaryDirectory() as folder:
            alone, protected = Path(folder, "alone"), Path(folder, "protected")
            rewrite_video(clip, alone, lambda frames: map(protector.look, frames))
            if live:
                held = protect_live(protector, clip, protected)
            else:
                protector.protect_file(clip, protected)
            versions = zip(*map(frames_of, (clip, alone, protected)), strict=True)
            versions = compress(versions, (not each for each in held)) if live else versions
            frames = [np.reshape(list(judged(judge, detector, *each)), (-1, 3)) for each in versions]
        with_faces = [each for each in frames if len(each)]
        bare = [index for index, each in enumerate(frames) if (each[:, 1] > BARE_PSNR).any()]
        matching = sum((each[:, 2] > threshold).any() for each in with_faces)
        click.echo(f"{clip.name}: {len(with_faces)} of {len(frames)} frames have faces, {sum(map(len, frames))} in all")
        click.echo(f"  with a bare face: {len(bare)} {bare[:20]}")
        click.echo(f"  with a face that still matches its own original: {matching}")
        click.echo(f"  face SSIM: {np.vstack(frames)[:, 0].mean():.3f}")


if __name__ == "__main__":
    main()
