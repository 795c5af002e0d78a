"""Whole models on a GPU: FORERUN_TEST_DEVICE, or OpenGL ES if that is not set."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from binary_tester import BinaryTester

import forerun

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples/digits"
DEVICE = os.environ.get("FORERUN_TEST_DEVICE", "gl")
PICTURE = (2, 3, 5, 4)


@pytest.fixture
def images():
    return np.load(DIGITS / "images.npy")


@pytest.mark.parametrize("other", [(), (4,), (3, 5, 4), (2, 3, 5, 1), PICTURE])
@pytest.mark.parametrize("side", [0, 1])
def test_binary_operators_broadcast_on_either_side(other, side):
    shapes = (PICTURE, other) if side else (other, PICTURE)
    tester = BinaryTester().device(DEVICE).shapes(*shapes)
    tester.only(["MUL", "SUB", "DIV"], ["RELU6"]).test()
    tester.constant(side).test()


@pytest.mark.parametrize(("precision", "tolerance"), [("f32", 1e-5), ("half", 1e-2)])
def test_every_step_is_on_the_gpu(precision, tolerance, images):
    model = forerun.load(DIGITS / "digits.h5", device=DEVICE, precision=precision)
    reference = forerun.load(DIGITS / "digits.h5")
    for batch in (images[:1], images[:5]):
        np.testing.assert_allclose(model(batch), reference(batch), atol=tolerance)
        steps = model.profile({model.inputs[0].name: batch})
        assert {step.device for step in steps} == {DEVICE.partition(":")[0]}


@pytest.mark.parametrize(
    ("device", "hidden"),
    [("gl", {"__EGL_VENDOR_LIBRARY_FILENAMES": "none"}), ("cuda", {"CUDA_VISIBLE_DEVICES": ""})],
)
def test_a_missing_driver_is_an_error(device, hidden):
    def forerun_command(*words):
        command = [ROOT / "build/release/bin/forerun", *words]
        return subprocess.run(command, env=os.environ | hidden, capture_output=True, text=True)

    refused = forerun_command("bench", DIGITS / "digits.h5", "--device", device)
    assert refused.returncode == 3
    assert f"device {device} cannot be used" in refused.stderr
    listed = [line.split()[:2] for line in forerun_command("devices").stdout.splitlines()]
    assert [device, "none:"] in listed


@pytest.mark.skipif(not DEVICE.startswith("cuda"), reason="needs a CUDA device")
def test_tensors_stay_on_the_gpu(images):
    torch = pytest.importorskip("torch")
    model = forerun.load(DIGITS / "digits.h5", device=DEVICE)
    expected, x = model(images), torch.from_numpy(images).cuda()
    (by_name,) = model.run({model.inputs[0].name: x}).values()
    # The last has to be converted, which the host does.
    for output in (model(x), by_name, model(x.double())):
        scores = torch.from_dlpack(output)
        assert scores.is_cuda
        np.testing.assert_array_equal(scores.cpu(), expected)

    with torch.cuda.stream(torch.cuda.Stream()):
        late = torch.zeros_like(x)
        torch.cuda._sleep(50_000_000)
        late += x
        np.testing.assert_array_equal(torch.from_dlpack(model(late)).cpu(), expected)
    with pytest.raises(forerun.Error, match="not a contiguous tensor"):
        model(x.transpose(1, 2))
    with pytest.raises(forerun.Error, match="expected"):
        model(x[:, :2].contiguous())
