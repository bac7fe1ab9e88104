"""Finds the faces that are on their side, upside down or faint, with networks that know clear, upright ones.

A search of the whole picture at each quarter turn would take four times as long. So the other turns get a coarse
search, of the pyramid's small levels alone, and a full one only where that shows a face.
"""

import numpy as np

from auramask_rt.runtime.faces.detector_settings import DetectorSettings
from auramask_rt.runtime.faces.face import Face, same_face
from auramask_rt.runtime.faces.proposals import propose_faces
from auramask_rt.runtime.faces.refinement import refine_proposals
from auramask_rt.runtime.faces.yunet import YuNetLike
from auramask_rt.runtime.parallel import parallel_map

# The quarter turns of each further search, and whether it raises the contrast.
UPSIDE_DOWN = (2, False)
FURTHER_SEARCHES = [(1, False), UPSIDE_DOWN, (3, False), (0, True)]
COARSE_PROPOSAL_SCORE = 0.5
# A face that scores this much upright is not refined again when the upside-down search proposes it.
SETTLED_SCORE = 0.99


def detect_at_every_turn(
    proposer: YuNetLike,
    refiner: YuNetLike,
    pyramid: list[np.ndarray],
    first: int,
    settings: DetectorSettings,
    frame_index: int | None = None,
) -> list[Face]:
    """Detect faces from the level `first` of `pyramid` on. A face that two searches find is given once.

    Args:
        frame_index: the picture's place in a video. Frames that have a clear, upright face take the further
            searches in rotation, one each, since the tracker holds on to whatever those find.
    """

    upright = refine_proposals(
        refiner, pyramid, propose_faces(proposer, pyramid, first, settings.proposal_score), settings
    )
    clear = [face for face in upright if face.score >= settings.upright_score]
    # Now and then a face that is upside down passes for a clear one. It scores higher still when it is turned.
    settled = [face for face in clear if face.score >= SETTLED_SCORE]

    def search(level: int, turns: int, faint: bool) -> list[Face]:
        least = settings.proposal_score if level == first else max(settings.proposal_score, COARSE_PROPOSAL_SCORE)
        proposals = propose_faces(proposer, pyramid, level, least, turns=turns, faint=faint)
        known = settled if (turns, faint) == UPSIDE_DOWN else clear
        return refine_proposals(refiner, pyramid, [face for face in proposals if not same_face(face, known)], settings)

    def confident(faces: list[Face]) -> list[Face]:
        return [face for face in faces if face.score >= settings.confident_score]

    # A clear, upright face says that the picture is the right way up, and a coarser search will do.
    coarse_level = min(first + (2 if clear else 1), len(pyramid) - 1)
    searches = FURTHER_SEARCHES
    if clear and frame_index is not None:
        due = searches[frame_index % len(searches)]
        searches = [how for how in searches if how == due or (how == UPSIDE_DOWN and not settled)]
    further = list(parallel_map(lambda how: search(coarse_level, *how), searches))
    best = max(map(_best_score, [upright, *further]))
    enough = min(max(best, settings.tentative_score), settings.upright_score)
    if coarse_level > first:
        promising = [index for index, faces in enumerate(further) if _best_score(faces) >= enough]
        closer = parallel_map(lambda index: search(first, *searches[index]), promising)
        for index, faces in zip(promising, closer, strict=True):
            further[index] = _without_repeats(confident(further[index]) + faces)
    # Every search has false positives, so only the one that suits the picture best gives tentative detections.
    main, *others = sorted([upright, *further], key=lambda faces: -sum(face.score**8 for face in faces))
    extra = [face for faces in others for face in confident(faces)]
    return _without_repeats(main + extra) if extra else main


def _best_score(faces: list[Face]) -> float:
    return max((face.score for face in faces), default=0)


def _without_repeats(faces: list[Face]) -> list[Face]:
    kept: list[Face] = []
    for face in sorted(faces, key=lambda face: -face.score):
        if not same_face(face, kept):
            kept.append(face)
    return kept
