"""What optimum-intel and NNCF write, against OpenVINO."""

import pytest
from families import FAMILIES, check, save
from loops import openvino_loop

intel = pytest.importorskip("optimum.intel")


@pytest.mark.parametrize("family", FAMILIES)
def test_family(tmp_path, family):
    import nncf
    import openvino

    save(family, tmp_path / "source")
    options = {"export": True, "compile": False, "load_in_8bit": False}
    intel.OVModelForCausalLM.from_pretrained(tmp_path / "source", **options).save_pretrained(
        tmp_path
    )
    whole, small = tmp_path / "openvino_model.xml", tmp_path / "small.xml"
    mode = nncf.CompressWeightsMode.INT4_ASYM
    compressed = nncf.compress_weights(openvino.Core().read_model(whole), mode=mode, group_size=32)
    openvino.save_model(compressed, small, compress_to_fp16=False)
    for path in (whole, small):
        check(path, openvino_loop(path, 1, exact=True), 1e-3)
