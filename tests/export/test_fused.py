import numpy as np
import onnxruntime
import pytest

from auramask_rt import LOOKS, AurartError, Live, Protector
from auramask_rt.evaluate.quality.measures import output_psnr
from auramask_rt.export.graphs.looks import apply_look, as_picture
from auramask_rt.export.graphs.tensor import Graph
from auramask_rt.runtime.errors import is_installed
from auramask_rt.runtime.looks import load_look
from tests.helpers import aurart, difference


@pytest.fixture(scope="module")
def fused(tmp_path_factory):
    path = tmp_path_factory.mktemp("fused") / "fused.onnx"
    result = aurart("fuse", "--size", "640x360", "--look", "sutro", "-o", path)
    assert result.exit_code == 0, result.output
    return path


@pytest.mark.parametrize("name", LOOKS)
def test_each_look_in_a_graph_is_the_runtimes(astronaut, name):
    graph, picture = Graph(), astronaut[::4, ::5]
    planes = graph.input("pixels", np.float32, (1, *picture.shape)).transpose(0, 3, 1, 2)
    model = graph.model(filtered=as_picture(apply_look(planes, load_look(name))))
    (result,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"pixels": np.float32(picture[None])})
    assert difference(result[0], load_look(name)(picture)).mean() < 0.5


@pytest.mark.parametrize("faces", [0, 1, 3])
def test_a_frame_comes_out_as_from_the_runtime_even_with_more_faces_than_a_pass_holds(fused, astronaut, faces):
    frame = np.full((360, 640, 3), 120, np.uint8)
    for index in range(faces):
        frame[60:260, 210 * index : 210 * index + 200] = np.rot90(astronaut[20:220, 125:325], index)
    plain = Protector(look="sutro", strength=1.2, seed=0, effort="fast", verify=False, backend="onnxruntime")
    ours, theirs = (
        each.protect(frame, allow_no_face=True)
        for each in (Protector(fused, strength=1.2, seed=0, verify=False), plain)
    )
    assert len(ours.faces) == faces
    assert output_psnr(ours.image, theirs.image) > (output_psnr(plain.look(frame), theirs.image) + 12 if faces else 50)


def test_a_newcomer_to_a_live_stream_gets_no_second_look_over_the_frame(fused, astronaut):
    frames = np.full((2, 360, 640, 3), 120, np.uint8)
    frames[:, 60:260, :200] = frames[1, 60:260, 300:500] = astronaut[20:220, 125:325]
    lives = Live(Protector(fused, seed=0)), Live(Protector(look="sutro", effort="fast", seed=0))
    ours, theirs = ([live.protect(frame) for frame in frames][-1] for live in lives)
    assert len(ours.faces) == 2
    assert output_psnr(ours.image, theirs.image) > 45


def test_tensorrt_rtx_builds_it(fused):
    assert fused.with_suffix(".engine").exists() == is_installed("tensorrt_rtx")


def test_another_size_or_look_is_refused_and_a_live_stream_is_held(fused, astronaut):
    with pytest.raises(AurartError, match=r"fused\.onnx: is fused with the look sutro"):
        Protector(fused, look="moon")
    assert "frames of 640x360, not 512x512" in Live(Protector(fused)).protect(astronaut).held
    assert "fused already" in aurart("export", fused).stderr
