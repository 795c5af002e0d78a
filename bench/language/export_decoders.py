"""Exports the language models of the benchmark as their users do, into a folder.

python bench/language/export_decoders.py FOLDER [NAME...]
"""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def genai(target: Path, precision: str) -> None:
    from huggingface_hub import snapshot_download

    builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-e", "cpu"]
    places = ["-i", snapshot_download(SMOL), "-o", str(target), "-c", str(target / "cache")]
    subprocess.run([*builder, *places, "-p", precision], check=True)


def optimum(target: Path, model: str, task: str) -> None:
    from optimum.exporters.onnx import main_export

    main_export(model, target, task=f"{task}-with-past", do_validation=False, no_post_process=True)


def dynamic(target: Path) -> None:
    from onnxruntime.quantization import quantize_dynamic

    source = made(target.parent, "optimum-f32")
    target.mkdir()
    quantize_dynamic(source / "model.onnx", target / "model.onnx")


def stateful(target: Path) -> None:
    from optimum.intel import OVModelForCausalLM

    OVModelForCausalLM.from_pretrained(
        SMOL, export=True, compile=False, load_in_8bit=False
    ).save_pretrained(target)


def compressed(target: Path, mode: str, **options: int) -> None:
    import nncf
    import openvino

    model = openvino.Core().read_model(made(target.parent, "ir-f32") / "openvino_model.xml")
    model = nncf.compress_weights(model, mode=nncf.CompressWeightsMode(mode), **options)
    openvino.save_model(model, target / "openvino_model.xml", compress_to_fp16=False)


def for_llama_cpp(target: Path) -> None:
    """float16, and without its tokenizer. The benchmark has llama.cpp quantise it."""
    import gguf
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained(SMOL)
    config = model.config
    target.mkdir(parents=True)
    writer = gguf.GGUFWriter(target / "f16.gguf", "llama")
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(config.rope_theta)
    writer.add_vocab_size(config.vocab_size)
    writer.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, parameter in model.named_parameters():
        array = parameter.detach().float().numpy()
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # It turns neighbours, not halves.
            halves = array.reshape(-1, 2, config.head_dim // 2, config.hidden_size)
            array = halves.swapaxes(1, 2).reshape(array.shape)
        stored = array.astype("f2") if array.ndim == 2 else array
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


EXPORTS: dict[str, Callable[[Path], None]] = {
    "genai-int4": lambda target: genai(target, "int4"),
    "genai-f32": lambda target: genai(target, "fp32"),
    "optimum-f32": lambda target: optimum(target, SMOL, "text-generation"),
    "ir-f32": stateful,
    "optimum-int8": dynamic,
    "ir-int8": lambda target: compressed(target, "int8_asym"),
    "ir-int4": lambda target: compressed(target, "int4_asym", group_size=64),
    "gguf": for_llama_cpp,
    "distilgpt2": lambda target: optimum(target, "distilbert/distilgpt2", "text-generation"),
    "whisper-tiny": lambda target: optimum(
        target, "openai/whisper-tiny", "automatic-speech-recognition"
    ),
    "t5-small": lambda target: optimum(target, "google-t5/t5-small", "text2text-generation"),
}


def made(folder: Path, name: str) -> Path:
    if not (folder / name).exists():
        EXPORTS[name](folder / name)
    return folder / name


if __name__ == "__main__":
    for wanted in sys.argv[2:] or EXPORTS:
        made(Path(sys.argv[1]), wanted)
