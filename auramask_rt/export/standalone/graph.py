"""Puts the standalone graph together: detection, alignment, the defense, compositing and the look."""

import numpy as np
import onnx

from auramask_rt.export.graphs import ops
from auramask_rt.export.graphs.faces import CROP_MIDDLE, Alignment, changed_pixels, network_fields
from auramask_rt.export.graphs.geometry import Points, sample
from auramask_rt.export.graphs.looks import apply_look, as_picture
from auramask_rt.export.graphs.tensor import Graph, Tensor
from auramask_rt.export.standalone.filters import blurring, filtered
from auramask_rt.export.standalone.fitting import fit_fields
from auramask_rt.export.standalone.networks import Networks
from auramask_rt.export.standalone.proposals import propose
from auramask_rt.export.standalone.pyramid import HALVING_STEP, Pyramid
from auramask_rt.export.standalone.refinement import refine
from auramask_rt.export.standalone.settings import StandaloneSettings
from auramask_rt.export.standalone.suppression import kept_scores, precedes
from auramask_rt.export.standalone.tiles import Tiles
from auramask_rt.runtime.defenses.face import small_face_boost
from auramask_rt.runtime.defenses.keys import KEY_BYTES
from auramask_rt.runtime.faces.alignment import CROP_SIZE, CROP_TEMPLATE
from auramask_rt.runtime.models.metadata import METADATA_KEY
from auramask_rt.runtime.options import EFFORTS
from auramask_rt.runtime.protector import Protector

# Without a slot to spare, one false positive would blank a frame that has just as many faces as it may.
TENTATIVE_SLOTS = 1


def standalone_graph(protector: Protector, settings: StandaloneSettings) -> onnx.ModelProto:
    """Build the graph that does to a frame what `protector` does, with its models, look, strength and effort."""
    graph, networks, (width, height) = Graph(), Networks.of(protector, settings.precision), settings.size
    thresholds, metadata = protector.detector.settings, protector.backend.metadata
    image = graph.input("image", np.uint8, (1, height, width, 3)).astype(np.float32)
    key = graph.input("key", np.uint8, (1, KEY_BYTES)).astype(np.float32)
    frame = image.transpose(0, 3, 1, 2)

    pyramid = Pyramid(frame, protector.effort)
    proposals = propose(networks.proposer, pyramid, thresholds, settings.max_faces)
    faces = refine(networks.refiner, pyramid, proposals.detections, thresholds)
    inexact = _has_inexact_coordinates(key)
    all_scores = ops.where(inexact, 0, kept_scores(faces, proposals.searches, thresholds))
    scores, slots = ops.top_k(all_scores, settings.max_faces + TENTATIVE_SLOTS)
    is_face, is_confident = scores > 0, scores >= thresholds.confident_score

    alignment = _aligned(faces.landmarks.map(lambda each: ops.take(each, slots, axis=1)))
    keys = _keys(key, is_confident, alignment.centre.x[:, 0, 0] / width)
    fields = _fields(protector, networks, pyramid, alignment, keys) * is_face.astype(np.float32)[:, None, None, None]
    tiles = Tiles(settings.size, settings.area, fields, alignment)
    changed = tiles.paste(frame, changed_pixels(frame, tiles.places, fields, alignment))

    confident, found = (each.astype(np.float32).sum() for each in (is_confident, all_scores > 0))
    too_many = (confident > settings.max_faces) | (found > len(scores))
    blank = too_many | proposals.overflow | tiles.overflow | inexact
    blank = blank if settings.allow_no_face else blank | ~is_confident[0]
    model = graph.model(
        protected=as_picture(apply_look(changed, protector.look) * ops.where(blank, 0, 1)),
        boxes=ops.where(is_face[:, None], ops.take(faces.boxes, slots), 0)[None, : settings.max_faces],
        scores=scores[None, : settings.max_faces],
    )
    facts = {"look": protector.look.name, "effort": protector.effort, "strength": protector.strength}
    facts |= {"confident_score": thresholds.confident_score, "targets": metadata.targets}
    onnx.helper.set_model_props(model, {METADATA_KEY: settings.to_json(**facts)})
    return model


def _has_inexact_coordinates(key: Tensor) -> Tensor:
    """Tell whether the library has lowered the graph to 16 bits, as OpenVINO does unasked on some processors.

    The change would then land pixels away. So a ramp far along a line is read at places that can't be known ahead.
    """
    start, length = 1700, 2000
    ramp = key.graph.tensor(np.clip(np.arange(length) - start, 0.0, 255).reshape(1, 1, 1, length))
    read = sample(ramp, Points(key + start, key * 0)[None])
    return abs(read - key).max() > 0.1


def _aligned(landmarks: Points) -> Alignment:
    """Do as `fit_similarity` does for `CROP_TEMPLATE`, with landmarks of [5, faces]."""
    middle, template = landmarks.map(lambda each: each.mean(0)), Points(*CROP_TEMPLATE.T[..., None])
    centred = landmarks - middle
    step = (centred.conjugate() * template).map(lambda each: each.sum(0)).inverse() * (centred.length() ** 2).sum(0)
    centre = middle + step * Points(*(CROP_MIDDLE - CROP_TEMPLATE.mean(axis=0)))
    return Alignment(centre[:, None, None], step[:, None, None])


def _keys(key: Tensor, is_confident: Tensor, across: Tensor) -> Tensor:
    """Roll the key by a byte for each face further left, which gives each a direction of its own.

    Scores would change places from frame to frame. Tentative detections come and go, so they are counted last.
    """
    ranks = precedes(ops.where(is_confident, 4, 0) - across).astype(np.float32).sum(0).astype(np.int32)
    rolls = np.array([np.roll(np.arange(KEY_BYTES), rank) for rank in range(len(ranks))])
    return ops.take(key[0], ops.take(rolls, ranks))


def _fields(protector: Protector, networks: Networks, pyramid: Pyramid, alignment: Alignment, keys: Tensor) -> Tensor:
    metadata, distance = protector.backend.metadata, alignment.step.length()
    crops = ops.rint(pyramid.cut(alignment.to_frame(Points.of_pixels(CROP_SIZE, CROP_SIZE)), distance))
    scale, strength = 1 / distance, protector.strength
    boost = small_face_boost(scale, metadata) * metadata.network_strength
    fields = network_fields(networks.defense, metadata, crops, keys) * boost[:, None]
    if steps := EFFORTS[protector.effort].video:
        fields = fit_fields(networks.gradient, metadata.fitting, crops, fields, keys, scale, steps)
        strength *= metadata.fitting.clip_strength
    # A small face has fewer pixels than its crop. The runtime averages its fields over squares, and this is as soft.
    soft = blurring(CROP_SIZE, ops.where(scale >= HALVING_STEP, ops.floor(scale + 1 / 3) * 0.45, 0))
    return filtered(fields, soft, soft) * strength
