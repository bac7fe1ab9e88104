"""Starts a network from the weights of one that is trained already."""

import re
from pathlib import Path

import keras

from auramask_rt.runtime.errors import AurartError
from auramask_rt.runtime.models.metadata import Metadata
from auramask_rt.train.networks.bounded import KEYED_PREFIX
from auramask_rt.train.storage.keras_file import load_metadata, load_network


def copy_weights(source: Path, network: keras.Model) -> Metadata:
    """Give `network` the weights of the defense in `source`, and return that one's metadata.

    A keyed network may start from an unkeyed one: the layers that it adds keep their fresh weights.
    """
    if (metadata := load_metadata(source)) is None:
        raise AurartError(f"{source}: start_from takes a defense that `aurart train` made")
    theirs = _weights(load_network(source), keyed=True)
    ours = _weights(network, keyed=metadata.keyed)
    if [each.shape for each in theirs] != [each.shape for each in ours]:
        raise AurartError(f"{source}: can't start from it: its kind, arch or key is not the recipe's")
    for variable, value in zip(ours, theirs, strict=True):
        variable.assign(value)
    return metadata


def _weights(network: keras.Model, *, keyed: bool) -> list[keras.Variable]:
    def as_built(layer: keras.Layer) -> tuple[str, int]:
        # Keras numbers each kind of layer as it is made, while a model lists its layers by depth.
        kind, *number = re.split(r"_(\d+)$", layer.name)
        return kind, int(number[0]) if number else 0

    layers = [layer for layer in network.layers if keyed or not layer.name.startswith(KEYED_PREFIX)]
    return [variable for layer in sorted(layers, key=as_built) for variable in layer.weights]
