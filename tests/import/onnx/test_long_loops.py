"""What Python can do while a model is in a long loop."""

import os
import signal
import threading

import numpy as np
import pytest
from onnx_writer import graph, model, node, port

import forerun


def test_other_threads_run_and_ctrl_c_stops_it():
    body = graph([node("Sin", "v", "w")], [port("i"), port("c"), port("v")], "c w")
    inputs = [port("n", np.int64, []), port("x", np.float32, [None])]
    looping = forerun.load(model(graph([node("Loop", "n - x", "y", body=body)], inputs, "y")))
    x = np.ones(1_000_000, np.float32)

    # Left alone this would run for most of an hour. The timer's thread needs the GIL to fire.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        looping(9_000_000, x)
    signal.signal(signal.SIGINT, previous)
    np.testing.assert_allclose(looping(2, x[:3]), np.sin(np.sin(x[:3])), rtol=1e-5)
