"""Exports a recogniser that `aurart recogniser train` made. It needs no TensorFlow."""

import json
from pathlib import Path

import numpy as np
import onnx
from keras import ops

from auramask_rt.export.faces import load_portraits
from auramask_rt.export.recogniser_graphs import embedding_graph, gradient_graph
from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.faces.alignment import INNER_SIZE, INNER_TEMPLATE, crop_face
from auramask_rt.runtime.faces.recogniser import METADATA_KEY, Recogniser, gradient_path, match_threshold, unit
from auramask_rt.runtime.files import atomic_path
from auramask_rt.runtime.models.graphs import compress_weights
from auramask_rt.runtime.models.sessions import open_session
from auramask_rt.train.networks.recogniser import NAME, folded_weights
from auramask_rt.train.recogniser.training import load_recogniser

# A threshold for one false accept in a thousand needs several thousand pairs of different people.
FEWEST_PEOPLE, MOST_PEOPLE = 100, 2000
LEAST_AGREEMENT = 0.999
# A share of the axes' mean variance. An axis with less holds mostly the student's own error.
VARIANCE_FLOOR = 0.25


def export_recogniser(source: Path, output: Path, people: Path) -> float:
    """Write the `.keras` recogniser `source` as the ONNX file `output`, with its gradient graph beside it.

    Args:
        people: a folder with one photo each of many people, on which the threshold and the emphasis are set.

    Returns:
        The threshold: the cosine that one in a thousand pairs of those people exceeds.
    """
    if output.exists() and open_session(output).get_modelmeta().graph_name != NAME:
        raise AurartError(f"{output}: exists and is not an earlier export. Choose another name with -o.")
    network, portraits = load_recogniser(source), load_portraits(people, MOST_PEOPLE)
    if len(portraits) < FEWEST_PEOPLE:
        raise AurartError(
            f"{people}: a threshold needs the faces of {FEWEST_PEOPLE} people, and it has {len(portraits)}"
        )
    crops = np.array(
        [crop_face(each.pixels, each.landmarks, INNER_TEMPLATE, (INNER_SIZE,) * 2).pixels for each in portraits]
    )
    expected = ops.convert_to_numpy(network(crops[:8] / np.float32(255), training=False))
    *convolutions, dense = folded_weights(network)
    # The loss leaves the embedding's length free. At about 1, its square fits FP16.
    length = np.linalg.norm(expected, axis=1).mean()
    weights = [*convolutions, (dense[0] / length, dense[1] / length)]
    model, facts = compress_weights(embedding_graph(weights)), {"template": INNER_TEMPLATE.tolist()}
    with atomic_path(output) as partial, atomic_path(gradient_path(output)) as partial_gradient:
        _save(model, facts, partial)
        embeddings = np.array(list(map(Recogniser(partial).embed, crops)))
        if not (agreement := np.sum(embeddings[:8] * unit(expected), axis=1).min()) > LEAST_AGREEMENT:
            raise AurartError(
                f"{output}: not written, since its embeddings have a cosine of {agreement:.3f} with Keras's"
            )
        threshold = round(match_threshold(embeddings, np.arange(len(embeddings))), 4)
        _save(model, facts | {"threshold": threshold}, partial)
        onnx.save(compress_weights(gradient_graph(weights, axis_emphasis(embeddings))), partial_gradient)
    return threshold


def axis_emphasis(embeddings: np.ndarray) -> np.ndarray:
    """Weigh each axis by the inverse of its variance among people, so that a face has a product of about 1 with itself.

    A student leans on its first principal components, while a stronger recogniser uses its axes more evenly.
    """
    variances = embeddings.var(axis=0)
    emphasis = 1 / (variances + VARIANCE_FLOOR * variances.mean())
    return emphasis / (emphasis @ np.mean(embeddings**2, axis=0))


def _save(model: onnx.ModelProto, facts: dict[str, object], path: Path) -> None:
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(facts)})
    onnx.save(model, path)
