"""Compares what a client made with what it was given."""

import cv2

from auramask_rt.runtime.faces.detector import Detector
from auramask_rt.runtime.faces.verifier import Verifier
from auramask_rt.runtime.looks import load_look
from tests.helpers import difference


def assert_protected(original, output, faces):
    """`output` is the whole of `original` with the look, and its faces no longer match, as with the look alone."""
    detector, verifier = Detector(), Verifier()
    original = cv2.resize(original, output.shape[1::-1], interpolation=cv2.INTER_AREA)
    filtered = load_look("moon")(original)
    assert difference(filtered, output).mean() < 4
    found = list(filter(detector.is_confident, detector(original)))
    assert len(found) == faces
    for face in found:
        identity = verifier.identity(original, face)
        assert verifier.similarity(filtered, face, identity) > verifier.threshold
        assert verifier.similarity(output, face, identity) < verifier.threshold
