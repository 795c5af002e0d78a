"""The server, through Triton's own client."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import urlopen

import numpy as np
import pytest
import tritonclient.http as triton
from onnx_writer import node, tensor
from small_models import echo, onnx, running_total
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

DIGITS = Path(__file__).parents[2] / "examples/digits"
IMAGES, SCORES = np.load(DIGITS / "images.npy"), np.load(DIGITS / "keras_scores.npy")
TYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "bool"]


@pytest.fixture(scope="module")
def server(serving):
    with serving(
        digits=DIGITS / "digits.h5",
        total=running_total(),
        text=echo(x=(str, [None, 2])),
        **{f"echo {code}": echo(x=(code, [None])) for code in TYPES},
    ) as started:
        yield started


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(server.address) as opened:
        yield opened


def given(name, array, binary=True):
    described = triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype))
    return [described.set_data_from_numpy(array, binary_data=binary)]


def metrics(server):
    with urlopen(f"http://{server.address}/metrics") as response:
        lines = [line.rsplit(" ", 1) for line in response.read().decode().splitlines()]
    return {name: float(value) for name, value in lines if name[0] != "#"}


def test_health_and_metadata(server, client):
    assert server.address.startswith("127.0.0.1:")
    assert client.is_server_live() and client.is_server_ready()
    assert client.is_model_ready("digits", "1") and not client.is_model_ready("letters")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    assert "total" in [model["name"] for model in client.get_model_repository_index()]
    described = client.get_model_metadata("digits")
    assert described["inputs"] == [{"name": "image", "datatype": "FP32", "shape": [-1, 8, 8, 1]}]
    assert described["outputs"] == [{"name": "scores", "datatype": "FP32", "shape": [-1, 10]}]


@pytest.mark.parametrize("binary", [True, False])
def test_digits(client, binary):
    wanted = [triton.InferRequestedOutput("scores", binary_data=binary)]
    result = client.infer("digits", given("image", IMAGES, binary), outputs=wanted, request_id="7")
    assert result.get_response()["id"] == "7"
    np.testing.assert_allclose(result.as_numpy("scores"), SCORES, atol=1e-5)


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("code", TYPES)
def test_every_type_comes_back_the_same(client, code, binary):
    kind = np.dtype(code).kind
    limits = None if kind == "b" else np.finfo(code) if kind == "f" else np.iinfo(code)
    array = np.array([0, 1] + ([limits.min, limits.max] if limits else []), code)
    wanted = [triton.InferRequestedOutput("x_out", binary_data=binary)]
    result = client.infer(f"echo {code}", given("x", array, binary), outputs=wanted)
    np.testing.assert_array_equal(result.as_numpy("x_out"), array, strict=True)


@pytest.mark.parametrize("binary", [True, False])
def test_strings(client, binary):
    texts = [["", 'a "b"\n\\'], ["Größe 模型 😀", "=1"]]
    wanted = [triton.InferRequestedOutput("x_out", binary_data=binary)]
    result = client.infer("text", given("x", np.array(texts, object), binary), outputs=wanted)
    rows = result.as_numpy("x_out").tolist()
    assert [[text.decode() if binary else text for text in row] for row in rows] == texts


def test_each_sequence_has_a_state_of_its_own(client):
    def add(value, **sequence):
        x = given("x", np.full((1, 2), value, np.float32))
        return client.infer("total", x, **sequence).as_numpy("y")[0, 0]

    assert [add(1), add(1)] == [1, 1]
    assert add(1, sequence_id=5, sequence_start=True) == 1
    assert add(10, sequence_id="5", sequence_start=True) == 10
    with pytest.raises(InferenceServerException, match="409"):
        add(100, sequence_id=5, sequence_start=True)
    assert [add(1, sequence_id=5), add(3), add(10, sequence_id="5")] == [2, 3, 20]
    assert add(1, sequence_id=5, sequence_end=True) == 3
    with pytest.raises(InferenceServerException, match="has ended"):
        add(1, sequence_id=5)


def test_waiting_requests_run_in_batches_and_a_bad_one_fails_alone(serving):
    table = np.random.default_rng(0).standard_normal((50, 8), np.float32)
    nodes = [node("Gather", "table x", "rows"), node("Sin", "rows", "s")]
    nodes += [node("ReduceMean", "s axes", "y", keepdims=0)]
    constants = [tensor("table", table), tensor("axes", [1])]
    model = onnx(nodes, "y", constants, x=(np.int64, [None, None]))

    def ask(index):
        with triton.InferenceServerClient(server.address) as client:
            try:
                return client.infer("mean", given("x", np.full((1, 50_000), index))).as_numpy("y")
            except InferenceServerException as error:
                return error.status()

    with serving("--workers", 1, mean=model) as server, ThreadPoolExecutor(17) as pool:
        for _ in range(50):  # Whether requests wait depends on timing.
            *answers, refused = pool.map(ask, [*range(16), 99])
            np.testing.assert_allclose(np.concatenate(answers), np.sin(table[:16]), atol=1e-3)
            assert refused == "400"
            counts = metrics(server)
            answered = counts['forerun_requests_total{model="mean",code="200"}']
            if counts['forerun_runs_total{model="mean"}'] < answered:
                return
    pytest.fail("no requests were ever joined")


def test_only_models_whose_rows_cannot_meet_are_batched(serving):
    def model(*nodes):
        numbers = {"first": 0, "zero": [0], "one": [1], "back": [-1], "start": [-(2**40)]}
        numbers |= {"heads": [-1, 2], "rows": [-1, 4], "columns": [4, -1], "step": 1}
        constants = [tensor(name, value) for name, value in numbers.items()]
        return onnx(list(nodes), "y", constants, x=(np.float32, [None, 4]))

    def reshaped(shape):
        there = node("Reshape", f"x {shape}", "a")
        return model(there, node("Softmax", "a", "b", axis=1), node("Reshape", "b rows", "y"))

    size = [node("Shape", "x", "shape"), node("Gather", "shape first", "n")]
    apart = {"softmax": model(node("Softmax", "x", "y", axis=1)), "heads": reshaped("heads")}
    mixed = {
        "columns": reshaped("columns"),
        "across": model(node("Softmax", "x", "y", axis=0)),
        "summed": model(node("CumSum", "x first", "y")),
        "reversed": model(node("Slice", "x back start zero back", "y")),
        "clipped": model(node("ReduceMax", "x", "most"), node("Min", "x most", "y")),
        "quantised": model(node("DynamicQuantizeLinear", "x", "y scale offset")),
        "divided": model(*size, node("Cast", "n", "count", to=1), node("Div", "x count", "y")),
        "random": model(node("RandomUniformLike", "x", "y")),
    }
    with serving(digits=DIGITS / "digits.h5", **apart, **mixed) as server:
        lines = [line.split(": ") for line in server.log.splitlines()]
    assert {line[1] for line in lines if "in batches" in line[-1]} == {"digits", *apart}
