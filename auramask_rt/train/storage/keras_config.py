"""Vets the JSON that describes a Keras model, before Keras builds anything from it.

Keras's safe mode forbids what is known to be harmful, and has been got round. This allows only what is known to be
harmless: arithmetic on tensors.
"""

import sys
from typing import Any

import keras

from auramask_rt.train.networks import bounded, face

# The authors' model class adds only training code to a functional model.
AUTHORS_CLASS = ("auramask", "AuraMask")
FUNCTIONAL = {"module": "keras.src.models.functional", "class_name": "Functional", "registered_name": "Functional"}
OUR_LAYERS = {
    keras.saving.get_registered_name(layer)
    for layer in (
        *(face.SplitKey, face.AddPosition, face.EmbeddingSlopes, face.HiddenChange),
        *(bounded.StandardGrey, bounded.BoundedChange),
    )
}
KNOWN_SOURCES = {
    "constraints": [""],
    "initializers": [""],
    "regularizers": [""],
    "models": ["functional", "sequential"],
    "ops": ["core", "image", "math", "nn", "numpy"],
    "layers": ["activations", "attention", "convolutional", "merging", "normalization", "pooling"],
    "layers.core": ["dense", "einsum_dense", "identity", "input_layer"],
    "layers.preprocessing": ["image_preprocessing", "normalization", "rescaling"],
    "layers.regularization": [""],
    "layers.reshaping": [""],
}
KNOWN_MODULES = tuple(f"keras.src.{package}.{name}" for package, names in KNOWN_SOURCES.items() for name in names)
PLAIN_VALUES = {"__keras_tensor__", "__tensor__", "__numpy__", "__tuple__", "__slice__", "__ellipsis__"}
POLICIES = {"DTypePolicy", "FloatDTypePolicy"}
HALF_TYPES = ("float16", "bfloat16", "mixed_float16", "mixed_bfloat16")


class UnknownObjectError(Exception):
    """The model holds something that is not known to be harmless."""


def vetted(node: Any, policy: str) -> Any:
    """A copy of a model's config, with every layer under the dtype `policy`, and with nothing for training."""
    if isinstance(node, list):
        return [vetted(item, policy) for item in node]
    if not isinstance(node, dict):
        return node
    if node.get("class_name") in POLICIES:
        return {"module": "keras", "class_name": "DTypePolicy", "config": {"name": policy}, "registered_name": None}
    if (str(node.get("module")).split(".")[0], node.get("class_name")) == AUTHORS_CLASS:
        node = node | FUNCTIONAL
    if "class_name" in node and not _is_known(node):
        name = node["config"] if node["class_name"] == "function" else node["class_name"]
        raise UnknownObjectError(str(name)[:60])
    return {
        key: "float32" if key == "dtype" and value in HALF_TYPES else vetted(value, policy)
        for key, value in node.items()
        if key != "compile_config"
    }


def _is_known(node: dict[str, Any]) -> bool:
    name, module, registered = node["class_name"], str(node.get("module")), node.get("registered_name")
    if name in PLAIN_VALUES:
        return True
    if name == "function":
        homes = ("builtins", "keras.activations", "keras.src.activations.activations")
        return module in homes and node["config"] in set(dir(keras.activations)) - {"get", "serialize", "deserialize"}
    if registered in OUR_LAYERS:
        return True
    # Nothing is imported on a file's word: all of Keras is loaded already.
    found = getattr(sys.modules.get(module), name, None) if module.split(".")[0] == "keras" else None
    return isinstance(found, type) and found.__module__.startswith(KNOWN_MODULES) and registered in (None, name)
