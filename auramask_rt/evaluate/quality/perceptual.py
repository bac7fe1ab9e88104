"""A learned perceptual distance: LPIPS's formula on an ImageNet ResNet-18, with every channel weighed alike."""

from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from auramask_rt.runtime.errors import require_extra
from auramask_rt.runtime.files import atomic_path
from auramask_rt.runtime.models.hub import download
from auramask_rt.runtime.models.sessions import open_session

HUB_REPO, HUB_FILE = "timm/resnet18.a1_in1k", "model.safetensors"


def feature_network(repo: str = HUB_REPO) -> Path:
    """Return the ONNX file that gives the features. It is made from the hub's weights when it is first needed."""
    path = user_cache_path("aurart") / f"{Path(repo).name}-features-1.onnx"
    if not path.exists():
        require_extra("perceptual", "onnx", "safetensors", "huggingface_hub")
        from safetensors.numpy import load_file

        from auramask_rt.evaluate.quality.resnet import feature_graph

        graph = feature_graph(load_file(download(repo, [HUB_FILE]) / HUB_FILE))
        with atomic_path(path) as partial:
            partial.write_bytes(graph.SerializeToString())
    return path


class PerceptualDistance:
    """Measures how different two pictures look. The weights are downloaded on first use."""

    def __init__(self) -> None:
        self._session = open_session(feature_network())

    def __call__(self, first: np.ndarray, second: np.ndarray) -> float:
        """Return the distance between two RGB uint8 pictures of one size, which is zero for equal ones."""
        planes = np.stack([first, second]).transpose(0, 3, 1, 2).astype(np.float32) / 255
        distances = []
        for features in self._session.run(None, {"images": planes}):
            directions = features / (np.linalg.norm(features, axis=1, keepdims=True) + 1e-10)
            distances.append(np.sum((directions[0] - directions[1]) ** 2, axis=0).mean())
        return float(np.mean(distances))
