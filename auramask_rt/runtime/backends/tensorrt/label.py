"""An engine's label: JSON in its network's name, with the model's metadata and what the engine was built for.

So an `.engine` file stays a plain TensorRT plan, which other programs can load.
"""

import json
import re
from collections.abc import Mapping

from auramask_rt.runtime.models.metadata import METADATA_KEY


def make_label(properties: Mapping[str, str], target: str) -> str:
    """Return the label for an engine. Of the model's properties, it holds `aurart` alone."""
    metadata = {METADATA_KEY: json.loads(properties[METADATA_KEY])} if METADATA_KEY in properties else {}
    return json.dumps({**metadata, "built_for": target})


def label_properties(label: str) -> dict[str, str]:
    """Return the model's properties from a label. An engine from another program has none."""
    try:
        return {METADATA_KEY: json.dumps(json.loads(label)[METADATA_KEY])}
    except (ValueError, KeyError, TypeError):
        return {}


def built_for(plan: bytes) -> str:
    """Return the library, GPU and system that a plan was built for.

    It searches the plan's bytes, since the answer matters most when TensorRT can't load them.
    """
    found = re.search(rb'"built_for": "([ !#-~]+)"', plan)
    return found[1].decode() if found else "something unknown"
