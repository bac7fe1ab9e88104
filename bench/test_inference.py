"""One network in Keras and on each backend. `aurart bench` adds start-up, memory and Keras's other backends."""

from functools import cache
from pathlib import Path

import keras
import numpy as np
import pytest

from auramask_rt.bench.cases import keras_cases, runtime_cases
from auramask_rt.bench.graphs import precision_graphs, source_graph
from auramask_rt.bench.worker import open_case
from auramask_rt.evaluate.quality.measures import output_psnr
from auramask_rt.export.faces import load_portraits, network_inputs
from auramask_rt.export.hints import Hints
from auramask_rt.runtime.defenses.network import open_network
from auramask_rt.runtime.installation import examine_gpu
from auramask_rt.runtime.models.metadata import PRECISIONS
from bench.paper_vnet import save_paper_vnet

HAS_GPU = examine_gpu().works
BATCHES = (1, 64 if HAS_GPU else 4)


def cases(model, graphs):
    found = keras_cases(model, (keras.backend.backend(),), HAS_GPU) + runtime_cases(graphs, HAS_GPU)
    return {f"{each.name} {each.precision}": each for each in found}


@pytest.fixture(scope="module", params=["paper", "face-et"])
def network(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    shipped = Path(__file__).parent.parent / "train" / "face-et.keras"
    model = save_paper_vnet(folder / "paper.keras") if request.param == "paper" else shipped
    graphs, _ = precision_graphs(source_graph(model, Hints(), folder), folder, None, BATCHES[-1])
    reference = open_network(graphs["fp32"], "onnxruntime")
    images = network_inputs(load_portraits(None), reference.metadata)[:1]
    opened = cache(lambda name: open_case(cases(model, graphs)[name], Hints()))
    return request.param, opened, images, reference(images)


@pytest.mark.parametrize("batch", BATCHES)
@pytest.mark.parametrize("name", cases(Path(), dict.fromkeys(PRECISIONS, Path())))
def test_inference(benchmark, network, name, batch):
    title, opened, image, expected = network
    benchmark.group = f"{title}, batch {batch}"
    outputs = benchmark.pedantic(opened(name), (np.repeat(image, batch, axis=0),), rounds=5, warmup_rounds=2)
    assert output_psnr(outputs[-1:], expected) > 30
