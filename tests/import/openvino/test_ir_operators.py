"""Every current operator, against OpenVINO's answers. See fixtures/make_ir_fixtures.py."""

import io
import tarfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import forerun

with tarfile.open(Path(__file__).parent / "fixtures/operators.tar.xz") as archive:
    FILES = {entry.name: archive.extractfile(entry).read() for entry in archive}


def load(name, folder):
    (folder / "weights").write_bytes(FILES[f"{name}.bin"])
    model = forerun.load(FILES[f"{name}.xml"], weights=folder / "weights")
    data = np.load(io.BytesIO(FILES[name.removesuffix(".free") + ".npz"]))
    return model, {key: data[key] for key in data if key.startswith("x")}, data


@pytest.mark.parametrize("name", [name[:-4] for name in FILES if name.endswith(".xml")])
def test_operator(name, tmp_path):
    model, inputs, data = load(name, tmp_path)
    for _ in range(data["runs"]):
        outputs = model(*inputs.values())
    outputs = outputs if isinstance(outputs, tuple) else [outputs]
    expected = [data[key] for key in data if key.startswith("y")]
    for index, (ours, theirs) in enumerate(zip(outputs, expected, strict=True)):
        assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), f"output {index}"
        slack = 1e-5 * np.abs(theirs).max() if theirs.dtype == np.float32 else 0
        np.testing.assert_allclose(ours, theirs, 0, slack, err_msg=f"output {index}")


def test_a_loop_around_one_cell_becomes_one_step(tmp_path):
    model, inputs, _ = load("iterator-cell", tmp_path)
    ops = [step.op for step in model.profile(inputs)]
    assert ops.count("Recurrent") == 2
    assert "ListSet" not in ops


@pytest.mark.parametrize(("name", "count"), [("int8-conv", 3), ("int8-through-bytes", 2)])
def test_quantised_convolutions_run_on_integers(name, count, tmp_path):
    model, inputs, _ = load(name, tmp_path)
    assert sum(step.op.startswith("IntegerConv") for step in model.profile(inputs)) == count


def test_scales_by_channel_and_by_part_stay_on_integers(tmp_path):
    model, inputs, _ = load("int8-separable", tmp_path)
    ops = [step.op for step in model.profile(inputs) if step.op != "Transpose"]
    assert ops == ["Quantize", "IntegerConv", "IntegerDepthwise", "IntegerConv", "IntegerConv"]


def test_state_starts_over(tmp_path):
    model, inputs, _ = load("variable-computed", tmp_path)
    first = model(inputs["x0"])
    model(inputs["x0"])
    model.reset_state()
    np.testing.assert_array_equal(model(inputs["x0"]), first)


def run_edited(name, kind, changes, folder):
    """Runs a case with other attributes in its layers of one kind. None takes one away."""
    root = ElementTree.fromstring(FILES[f"{name}.xml"])
    for data in root.findall(f".//layer[@type='{kind}']/data"):
        merged = data.attrib | changes
        data.attrib = {key: value for key, value in merged.items() if value is not None}
    _, inputs, _ = load(name, folder)
    return forerun.load(ElementTree.tostring(root), weights=folder / "weights")(*inputs.values())


@pytest.mark.parametrize(
    ("name", "kind", "attribute", "default"),
    [
        ("avg-pool", "AvgPool", "exclude-pad", "true"),
        ("conv-1d", "Convolution", "pads_end", "0"),
        ("prior-box", "PriorBox", "offset", "0"),
        ("prior-box-clustered", "PriorBoxClustered", "clip", "true"),
        ("detection-refined", "DetectionOutput", "confidence_threshold", "0"),
    ],
)
def test_an_absent_attribute_has_the_default_of_openvino(name, kind, attribute, default, tmp_path):
    # A long table shows the boxes that score 0.
    room = {"top_k": "-1", "keep_top_k": "200"} if kind == "DetectionOutput" else {}
    np.testing.assert_equal(
        run_edited(name, kind, room | {attribute: None}, tmp_path),
        run_edited(name, kind, room | {attribute: default}, tmp_path),
    )


DENSE = {"min_size": "", "max_size": "", "scale_all_sizes": "true", "density": "2"}


@pytest.mark.parametrize(
    ("name", "kind", "changes", "cause"),
    [
        ("activations", "Elu", {"alpha": None}, '"alpha" is missing'),
        ("concat", "Concat", {"axis": None}, '"axis" is missing'),
        ("lrn", "LRN", {"bias": None}, '"bias" is missing'),
        ("mvn", "MVN", {"normalize_variance": None}, '"normalize_variance" is missing'),
        ("top-k", "TopK", {"axis": None}, '"axis" is missing'),
        ("detection", "DetectionOutput", {"top_k": "0"}, "top_k is 0"),
        ("detection", "DetectionOutput", {"decrease_label_id": "true"}, "background_label_id"),
        ("max-pool", "MaxPool", {"strides": "4,4"}, "stride above the kernel"),
        ("prior-box", "PriorBox", {"scale_all_sizes": "false"}, "without scale_all_sizes"),
        ("prior-box", "PriorBox", {"min_size": "6", "max_size": "7,8"}, "2 max_size for 1"),
        ("prior-box", "PriorBox", {"fixed_size": "9", "density": "1"}, "with min_size"),
        ("prior-box", "PriorBox", DENSE | {"fixed_size": "9.5"}, "not whole"),
        ("prior-box", "PriorBox", DENSE | {"fixed_size": "9", "fixed_ratio": "2,3"}, "fixed_ratio"),
        ("prior-box-clustered", "PriorBoxClustered", {"step_h": "0"}, "only one of step_w"),
        ("resize-1", "Interpolate", {"axes": "3,2"}, "do not ascend"),
        ("resize-1", "Interpolate", {"axes": "3,3"}, "do not ascend"),
        ("mvn-2", "MVN", {"reduction_axes": "1,3"}, "contradict across_channels"),
        ("proposal", "Proposal", {"box_size_scale": "0"}, "must be above 0"),
        ("region-yolo", "RegionYolo", {"mask": None}, "lists 0 regions"),
        ("roi-max", "ROIPooling", {"output_size": "3,3"}, "contradicts pooled_h"),
    ],
)
def test_attributes_without_an_agreed_meaning_are_refused(name, kind, changes, cause, tmp_path):
    with pytest.raises(forerun.Error, match=cause):
        run_edited(name, kind, changes, tmp_path)


def test_a_broadcast_does_not_transpose(tmp_path):
    _, inputs, _ = load("broadcast", tmp_path)
    weights = FILES["broadcast.bin"].replace(np.int64([0, 2]).tobytes(), np.int64([2, 0]).tobytes())
    (tmp_path / "other").write_bytes(weights)
    with pytest.raises(forerun.Error, match="do not ascend"):
        forerun.load(FILES["broadcast.xml"], weights=tmp_path / "other")(*inputs.values())


@pytest.mark.parametrize(
    ("name", "kind"), [("conv-1d", "Convolution"), ("iterator-cell", "GRUCell")]
)
def test_an_invented_attribute_is_refused(name, kind, tmp_path):
    with pytest.raises(forerun.Error, match="attribute invented"):
        run_edited(name, kind, {"invented": "1"}, tmp_path)


def test_runs_at_another_shape_when_asked(tmp_path):
    free, inputs, _ = load("conv-1d.free", tmp_path)
    longer = np.tile(inputs["x0"], (2, 1, 2))
    given = longer, inputs["x1"]
    options = {"weights": tmp_path / "weights", "shapes": {"x0": longer.shape}}
    np.testing.assert_equal(forerun.load(FILES["conv-1d.xml"], **options)(*given), free(*given))


def test_every_name_of_a_port_works_and_classes_are_labels(tmp_path):
    root = ElementTree.fromstring(FILES["slice-scatter.xml"])
    root.find(".//layer[@name='x0']/output/port").set("names", "x0,picture")
    root.find(".//layer[@type='SliceScatter']/output/port").set("names", "a,b")
    root.remove(root.find("rt_info"))
    notes = '<rt_info><model_info><labels value="u v w x y z"/></model_info></rt_info>'
    root.append(ElementTree.fromstring(notes))
    _, inputs, data = load("slice-scatter", tmp_path)
    model = forerun.load(ElementTree.tostring(root), weights=tmp_path / "weights")
    results = model.run({"picture": inputs["x0"], "x1": inputs["x1"]})
    np.testing.assert_array_equal(results[model.outputs[0].name], data["y0"])
    assert {"a", "b"} <= {model.outputs[0].name, *model.outputs[0].aliases}
    assert model.metadata == {"model_info/labels": "u v w x y z"}
    assert list(model.outputs[0].labels) == list("uvwxyz")
