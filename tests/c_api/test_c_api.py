"""The C API, called as any foreign language calls it."""

import ctypes
import re
import threading
from ctypes import byref, c_char_p, c_double, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path

import numpy as np
import pytest
from small_models import echo, long_loop, running_total

ROOT = Path(__file__).parents[2]
DIGITS = ROOT / "examples/digits"
HEADER = re.sub(r"/\*.*?\*/", "", (ROOT / "include/forerun/c_api.h").read_text(), flags=re.S)
CONSTANTS = {name: int(value) for name, value in re.findall(r"FORERUN_(\w+) = (\d+)", HEADER)}
TYPES = {name[5:].lower(): code for name, code in CONSTANTS.items() if name.startswith("TYPE_")}


class Failure(Exception):
    pass


class Api:
    """Every function of the header, without its prefix. One that gives an error raises it."""

    def __init__(self):
        library = ctypes.CDLL(ROOT / "build/release/lib/libforerun.so")
        for result, name, listed in re.findall(r"FORERUN_API (.*?) forerun_(\w+)\(([^)]*)", HEADER):
            function = getattr(library, f"forerun_{name}")
            function.restype = self.c_type(result)
            function.argtypes = [self.c_type(x) for x in listed.split(",") if x != "void"]
            if result == "forerun_error*":
                function.errcheck = self.check
            setattr(self, name, function)

    @staticmethod
    def c_type(text):
        if "*" in text:
            return c_char_p if re.fullmatch(r"\s*const char\*( \w+)?", text) else c_void_p
        return {"int32_t": c_int32, "size_t": c_size_t, "double": c_double}.get(text.split()[0])

    def check(self, error, *_):
        if error:
            kinds = {code: name for name, code in CONSTANTS.items() if name.startswith("ERROR_")}
            failure = Failure(kinds[self.error_kind(error)], self.error_message(error).decode())
            self.error_free(error)
            raise failure


@pytest.fixture(scope="module")
def api():
    return Api()


def made(function, *arguments):
    handle = c_void_p()
    function(*arguments, byref(handle))
    return handle.value


def extents(shape):
    return (c_int64 * len(shape))(*shape), len(shape)


def wrapped(api, array):
    described = TYPES[array.dtype.name], *extents(array.shape)
    return made(api.tensor_wrap, *described, array.ctypes.data, array.nbytes)


def values(api, tensor):
    shape = (c_int64 * api.tensor_rank(tensor)).from_address(api.tensor_shape(tensor))
    dtype = np.dtype(next(name for name in TYPES if TYPES[name] == api.tensor_type(tensor)))
    content = ctypes.string_at(api.tensor_data(tensor), api.tensor_count(tensor) * dtype.itemsize)
    api.tensor_free(tensor)
    return np.frombuffer(content, dtype).reshape(list(shape))


def load(api, content, options=None):
    return made(api.model_load_bytes, content, len(content), options)


def run(api, model, output=None, stop=None, **inputs):
    names = (c_char_p * len(inputs))(*map(str.encode, inputs))
    outputs = (c_void_p * 1)(output)
    tensors = (c_void_p * len(inputs))(*inputs.values())
    api.model_run(model, names, tensors, len(inputs), outputs, 1, stop)
    return outputs[0]


def test_describes_and_runs_into_the_callers_buffer(api):
    model = made(api.model_load, bytes(DIGITS / "digits.h5"), None)
    assert (api.model_input_count(model), api.model_output_count(model)) == (1, 1)
    info = api.model_input(model, 0)
    assert (api.info_name(info), api.info_type(info)) == (b"image", TYPES["float32"])
    assert list((c_int64 * api.info_rank(info)).from_address(api.info_shape(info))) == [-1, 8, 8, 1]
    assert api.model_input(model, 1) is None and api.model_format(model).startswith(b"Keras")

    images, scores = np.load(DIGITS / "images.npy"), np.zeros((50, 10), np.float32)
    run(api, model, wrapped(api, scores), image=wrapped(api, images))
    np.testing.assert_allclose(scores, np.load(DIGITS / "keras_scores.npy"), atol=1e-5)
    api.model_free(model)


def test_options(api):
    options = made(api.options_create)
    api.options_set(options, b"output", b"features")
    api.options_set_shape(options, b"image", *extents([5, 8, 8, 1]))
    model = load(api, (DIGITS / "digits.h5").read_bytes(), options)
    assert api.info_name(api.model_output(model, 0)) == b"features"
    assert c_int64.from_address(api.info_shape(api.model_input(model, 0))).value == 5
    for key, value in [(b"colour", b"red"), (b"threads", b"-1"), (b"precision", b"f8")]:
        with pytest.raises(Failure, match="ERROR_USAGE"):
            api.options_set(options, key, value)
    api.options_free(options)


def test_errors_are_values(api):
    model = load(api, echo(x=(np.float32, [2])))
    with pytest.raises(Failure, match="ERROR_INVALID_MODEL.*no known format"):
        load(api, b"text")
    with pytest.raises(Failure, match="ERROR_USAGE.*null"):
        made(api.model_load, None, None)
    with pytest.raises(Failure, match="ERROR_USAGE.*null"):
        run(api, model, x=None)
    with pytest.raises(Failure, match=r"ERROR_USAGE.*\[3\]"):
        run(api, model, x=made(api.tensor_create, TYPES["float32"], *extents([3])))
    for code, shape in [(99, [1]), (1, [-2]), (1, [1] * 13), (1, [2**40, 2**40])]:
        with pytest.raises(Failure):
            made(api.tensor_create, code, *extents(shape))


def test_strings_and_bools(api):
    texts = ["Größe".encode(), b"", b"a\0b"]
    tensor = made(api.tensor_create, TYPES["string"], *extents([3]))
    for index, text in enumerate(texts):
        api.tensor_set_string(tensor, index, text, len(text))
    output, size = run(api, load(api, echo(x=(str, [None]))), x=tensor), c_size_t()
    for index, text in enumerate(texts):
        assert api.tensor_string(output, index, byref(size)) == text.split(b"\0")[0]
        assert size.value == len(text)
    assert api.tensor_string(output, 3, None) is None and api.tensor_data(output) is None

    truths = np.array([0, 255], np.uint8).view(bool)
    output = run(api, load(api, echo(x=(np.float32, [2]))), x=wrapped(api, truths))
    assert values(api, output).tolist() == [0, 1]


def test_state(api):
    model, ones = load(api, running_total()), np.ones((1, 2), np.float32)

    def add(handle):
        return values(api, run(api, handle, x=wrapped(api, ones)))[0, 0]

    assert api.model_has_state(model) and [add(model), add(model)] == [1, 2]
    name = api.model_state_name(model, 0)
    clone, kept = made(api.model_clone, model), made(api.model_state, model, name)
    api.model_reset_state(model)
    assert [add(model), add(clone)] == [1, 3]
    api.model_set_state(model, name, kept)
    assert add(model) == 3


@pytest.mark.parametrize(("seconds", "kind"), [(0, "CANCELLED"), (0.02, "TIMED_OUT")])
def test_a_run_can_be_stopped(api, seconds, kind):
    model, stop = load(api, long_loop()), made(api.stop_create, seconds)
    n, x = np.array(9_000_000), np.ones(100_000, np.float32)
    if seconds == 0:
        threading.Timer(0.02, api.stop_request, [stop]).start()
    with pytest.raises(Failure, match=kind):
        run(api, model, stop=stop, n=wrapped(api, n), x=wrapped(api, x))
