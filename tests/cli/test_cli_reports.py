"""`inspect`, `bench` and `compare`, and what all commands share."""

import json
import os
import pty
import shlex
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from onnx_writer import node
from small_models import echo, onnx, running_total

AWKWARD_NAME = '<b>&"\\N\x1b[31m\n模型'


def test_inspect_counts_parameters_and_arithmetic(cli):
    report = json.loads(cli("inspect", "digits.h5", "--json"))
    assert report["inputs"] == [{"name": "image", "dtype": "float32", "shape": [None, 8, 8, 1]}]
    layers = {layer["name"]: layer for layer in report["layers"]}
    assert list(layers) == ["strokes", "shapes", "pool", "flatten", "features", "scores"]
    assert layers["shapes"]["inputs"] == ["strokes"]
    assert layers["shapes"]["parameters"] == 3 * 3 * 16 * 16 + 16
    assert layers["shapes"]["flops"] == 2 * 6 * 6 * 3 * 3 * 16 * 16

    twin = json.loads(cli("inspect", "digits.tflite", "--json", "--shape", "5,8,8,1"))
    assert (twin["parameters"], twin["flops"]) == (report["parameters"], 5 * report["flops"])
    assert twin["outputs"][0]["shape"] == [5, 10]


def test_inspect_shows_what_is_known_of_a_model_that_cannot_run(cli, chain):
    layers = [("Dropout", {"name": "a", "rate": 0.1}), ("Flatten", {"name": "b"})]
    model = chain([None, 2, 3], *layers, ("Mystery", {"name": "c"}), ("ReLU", {"name": "d"}))
    rows = [line.split(maxsplit=2) for line in cli("inspect", model, status=3).splitlines()]
    assert ["a", "Dropout", "[1, 2, 3]"] in rows
    assert ["b", "Flatten", "[1, 6]"] in rows
    assert any(row[:2] == ["c", "Mystery"] and "no such operator" in row[2] for row in rows)
    assert ["d", "ReLU", "?"] in rows


def test_names_stay_text(cli, chain):
    model = chain([None, 2], ("ReLU", {"name": AWKWARD_NAME}))
    shown = '<b>&"\\N\\x1b[31m\\x0a模型'
    assert shown in cli("inspect", model, "--draw", "graph.svg")
    assert shown in cli("bench", model, "--profile", "--seconds", 0)
    assert shown in ElementTree.parse("graph.svg").getroot().itertext()
    assert json.loads(cli("inspect", model, "--json"))["layers"][0]["name"] == AWKWARD_NAME


def test_bench_json(cli):
    options = ["--shape", "4,8,8,1", "--threads", 1, "--seconds", 0, "--profile", "--json"]
    report = json.loads(cli("bench", "digits.h5", *options))
    assert all(report[key] > 0 for key in ("load_ms", "first_run_ms", "median_ms", "peak_rss_mb"))
    assert (report["threads"], report["device"]) == (1, "cpu")
    assert report["isa"] in ("avx512", "avx2", "sse4", "neon")
    assert {"strokes", "features"} <= {step["name"] for step in report["steps"]}


def test_compare_finds_a_changed_weight_and_its_layer(cli):
    assert "equal" in cli("compare", "digits.h5", "digits.tflite")
    with h5py.File(shutil.copy("digits.h5", "changed.h5"), "r+") as file:
        file["model_weights/shapes/shapes/bias:0"][3] += 0.5
    assert "DIFFERENT" in cli("compare", "changed.h5", "digits.tflite", status=1)
    report = json.loads(cli("compare", "digits.h5", "changed.h5", "--json", status=1))
    assert report["first_divergence"]["name"] == "shapes"
    cli("compare", "digits.h5", "changed.h5", "--tolerance", 10)


@pytest.mark.parametrize("channels", [3, 6])
def test_compare_moves_channels(cli, chain, channels):
    def pool(layout):
        return "MaxPooling2D", {"name": "y", "pool_size": [2, 2], "data_format": layout}

    last = chain([None, 6, 6, channels], pool("channels_last"), path="last.json")
    first = chain([None, channels, 6, 6], pool("channels_first"), path="first.json")
    if channels == 6:  # Nothing tells the layouts of a cube apart, and the two truly differ.
        cli("compare", last, first, status=1)
    else:
        assert "equal, with the channels moved" in cli("compare", last, first)
        assert "equal, with the channels moved" in cli("compare", first, last)


def test_compare_takes_nan_for_a_difference(cli, chain):
    np.save("x.npy", np.array([[np.inf, 1]], np.float32))
    same = chain([None, 2], path="same.json")
    softmax = chain([None, 2], ("Softmax", {"name": "y"}))
    cli("compare", same, softmax, "--input", "x.npy", "--tolerance", 1e9, status=1)
    cli("compare", softmax, softmax, "--input", "x.npy")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("", 2, "a command is needed"),
        ("isnpect digits.h5", 2, 'did you mean "inspect"?'),
        ("run digits.h5 --inptu seven.npy", 2, 'did you mean "--input"?'),
        ("run", 2, "MODEL"),
        ("run digits.h5 --threads many", 2, "whole number"),
        ("run digits.h5 --precision f16", 2, "f32|half"),
        ("bench digits.h5 --shape 1,-8", 2, "extents such as"),
        ("compare digits.h5", 2, "a second file"),
        ("run digits.h5", 3, '"image" is missing'),
        ("run digits.h5 --input imgae=seven.npy", 3, '"image"'),
        ("run digits.h5 --input seven.npy --output score", 3, '"scores"'),
        ("bench digits.h5 --shape 1,8,8,3", 3, '"strokes"'),
        ("inspect digits.h5 --shape 1,8,8,3", 3, '"strokes"'),
        ("inspect labels.txt", 3, "no known format"),
        ("inspect nothing.h5", 3, "No such file"),
    ],
)
def test_mistakes(cli, words, status, message):
    assert message in cli(*words.split(), status=status)


@pytest.mark.parametrize("command", ["run", "inspect", "bench", "compare"])
def test_the_examples_in_the_help_work(cli, command):
    examples = cli(command, "--help").split("Examples:")[1].strip().splitlines()
    assert examples
    for example in examples:
        cli(*shlex.split(example)[1:], *["--seconds", 0] * (command == "bench"))


def test_colour_and_progress_only_on_a_terminal(cli, program):
    words = ["run", "digits.h5", "--input", "images.npy", "--batch", "25"]
    assert "\x1b" not in cli(*words)
    ours, theirs = pty.openpty()
    subprocess.run([program, *words], stdout=theirs, stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    while b"scores" not in shown:
        shown += os.read(ours, 4096)
    os.close(ours)
    assert b"25 of 50" in shown
    assert b"\x1b[1mscores" in shown


def test_compare_pairs_outputs_that_a_converter_has_renamed_and_reordered(cli):
    def write(path, **operators):
        nodes = [node(operator, "x", name) for name, operator in operators.items()]
        Path(path).write_bytes(onnx(nodes, " ".join(operators), x=(np.float32, [None, 4])))
        return path

    named = write("named.onnx", a="Sin", b="Cos", c="Neg")
    converted = write("converted.onnx", Identity="Neg", Identity_1="Sin", Identity_2="Cos")
    pairs = json.loads(cli("compare", named, converted, "--json"))["outputs"]
    assert [pair["second"]["name"] for pair in pairs] == ["Identity_1", "Identity_2", "Identity"]
    cli("compare", converted, write("other.onnx", Identity="Cos", Identity_1="Neg", y="Sin"))
    cli("compare", named, write("swapped.onnx", a="Cos", b="Sin", c="Neg"), status=1)
    cli("compare", named, write("wrong.onnx", p="Sin", q="Sin", r="Neg"), status=1)


def test_compare_starts_each_trial_afresh(cli):
    Path("total.tflite").write_bytes(running_total())
    Path("same.onnx").write_bytes(echo(x=(np.float32, [1, 2])))
    assert "equal" in cli("compare", "total.tflite", "same.onnx")


def test_inspect_shows_state_and_steps(cli):
    Path("total.tflite").write_bytes(running_total())
    assert [x["shape"] for x in json.loads(cli("inspect", "total.tflite", "--json"))["state"]] == [
        [1, 2]
    ]
    assert "\nstate " in cli("inspect", "total.tflite")
    steps = json.loads(cli("inspect", "digits.h5", "--optimized", "--json"))["optimized"]["steps"]
    names = {step["name"] for step in steps}
    assert "strokes" in names and "flatten" not in names
    assert steps[0]["op"] in cli("inspect", "digits.h5", "--optimized")
