"""Files that hold no graph, that ask for too much, or that are damaged."""

import json
import random

import numpy as np
import pytest
from torch_files import calls_of, fixtures, members_of, pickled, script, text, zipped

import forerun

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped({"archive/data.pkl": pickled("EMPTY_DICT")}), "a state dict"),
        (zipped({"m/data.pkl": pickled(text("_forward_pre_hooks"))}), "a pickled module"),
        (pickled("LONG1", b"\n" + 0x1950A86A20F9469CFC6C.to_bytes(10, "little")), "a state dict"),
    ],
    ids=["state", "module", "legacy"],
)
def test_weights_alone_are_refused_with_the_line_that_exports_them(content, cause):
    with pytest.raises(forerun.Error, match=rf"{cause}.*torch\.export\.save"):
        forerun.load(content)


def test_a_pickle_calls_nothing():
    data = pickled("GLOBAL", b"builtins\nprint\n", text("called"), "TUPLE1", "REDUCE")
    with pytest.raises(forerun.Error, match=r"builtins\.print, which is not among the data"):
        forerun.load(script("return x", data=data))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (["return " + "[" * 5000 + "x" + "]" * 5000], "nested more than"),
        (["return x" + ".t()" * 5000], "nested more than"),
        (["return (self).forward(x, )"], "nested more than"),
        (["a = [1]", "while True:", "  a = torch.add(a, a)", "return x"], "more than .* items"),
        (["a = [1]", "b = torch.append(a, a)", "return a"], "nested more than"),
        (["return torch.relu(x"], "the source of __torch__.Net.forward"),
        (["return torch.lgamma(torch.digamma(x))"], "aten::digamma.*aten::lgamma"),
    ],
)
def test_a_load_refuses(body, cause):
    with pytest.raises(forerun.Error, match=cause):
        forerun.load(script(*body))


def test_a_missing_operator_matters_only_where_a_run_gets_to_it():
    branch = [
        "if torch.eq(torch.dim(x), 2):",
        "  y = torch.neg(x)",
        "else:",
        "  y = torch.lgamma(x)",
    ]
    model = forerun.load(script(*branch, "return y"))
    np.testing.assert_array_equal(model(X), -X)
    with pytest.raises(forerun.Error, match="aten::lgamma"):
        model(X[0])


@pytest.mark.parametrize("test", ["torch.gt(torch.len(x), 1)", "bool(torch.gt(torch.max(x), 4))"])
def test_an_exception_of_the_model_fails_the_run(test):
    raising = [f"if {test}:", '  ops.prim.RaiseException("too much")', "else:", "  pass"]
    model = forerun.load(script(*raising, "return torch.neg(x)"))
    for _ in range(2):
        np.testing.assert_array_equal(model(X[:1]), -X[:1])
        with pytest.raises(forerun.Error, match="raises an exception: too much"):
            model(X)


def test_a_write_is_refused_where_the_data_decides_what_it_reaches():
    choice = [
        "a = torch.neg(x)",
        "if bool(torch.sum(x)):",
        "  b = a",
        "else:",
        "  b = torch.exp(x)",
    ]
    written = [*choice, "c = torch.add_(b, 1)"]
    np.testing.assert_array_equal(forerun.load(script(*written, "return b"))(X), 1 - X)
    with pytest.raises(forerun.Error, match="share its storage"):
        forerun.load(script(*written, "return a"))(X)


def test_a_model_in_training_mode_is_refused():
    with pytest.raises(forerun.Error, match=r"model\.eval\(\)"):
        forerun.load(script("return torch.dropout(x, 0.5, True)"))(X)


@pytest.mark.parametrize(("version", "quotient"), [(3, 3), (4, 3.5)])
def test_integers_divide_as_in_the_version_that_saved_them(version, quotient):
    model = forerun.load(script("return torch.div(x, 2)", version=version))
    assert model(np.array([7])) == quotient


def edited_export(name, edit):
    members = members_of(fixtures()[f"{name}.zip"])
    graph = next(member for member in members if member.endswith("models/model.json"))
    edit(program := json.loads(members[graph]))
    return zipped(members | {graph: json.dumps(program)})


def test_an_export_runs_only_within_its_ranges():
    def narrow(program):
        for bounds in program["range_constraints"].values():
            bounds["max_val"] = 4

    model = forerun.load(edited_export("creation.dynamic", narrow))
    model(np.zeros((4, 3), np.float32))
    with pytest.raises(forerun.Error, match="exported for at most 4"):
        model(np.zeros((5, 3), np.float32))


def test_another_schema_is_refused():
    content = edited_export("unary.exported", lambda p: p["schema_version"].update(major=9))
    with pytest.raises(forerun.Error, match="schema is not version 8"):
        forerun.load(content)


@pytest.mark.parametrize("name", ["stateful.scripted", "quantized.traced", "exported.exported"])
def test_damage_gives_an_error_or_a_result(name):
    """The members are damaged before they are zipped, as a checksum would refuse all else."""
    members, inputs = members_of(fixtures()[f"{name}.zip"]), calls_of(name)[0][0][0]
    parsed = [member for member in members if member.endswith((".pkl", ".py", ".json"))]
    draw, refusals = random.Random(0), 0
    for _ in range(60):
        content = bytearray(members[member := draw.choice(parsed)])
        if content:
            content[draw.randrange(len(content))] = draw.choice(content)
        try:
            forerun.load(zipped(members | {member: bytes(content)}), memory_limit=1 << 28)(*inputs)
        except forerun.Error:
            refusals += 1
    assert 0 < refusals < 60
