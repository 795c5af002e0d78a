#include "runtime/foreign_formats.h"

#include "core/fail.h"

namespace forerun {
namespace {

using namespace std::string_view_literals;

struct Foreign {
  size_t offset;
  std::string_view signature;
  Error::Kind kind;
  std::string_view advice;
};

constexpr auto valid = Error::Kind::unsupported, broken = Error::Kind::invalid_model;

constexpr Foreign known[] = {
    {0, "version https://git-lfs", broken,
     "this is a Git LFS pointer, not the model; fetch the model with `git lfs pull`"},
    {0, "<!DOCTYPE html", broken,
     "this is a web page, not the model; download the raw file that the page shows"},
    {4, "ORTM", valid,
     "this is ONNX Runtime's own .ort format, whose graph is tied to that runtime; open the .onnx "
     "file that it was made from"},
    {0, "GGUF", valid,
     "this is a GGUF file, which holds weights and no graph; export the original model with "
     "`optimum-cli export onnx`, or with onnxruntime-genai's builder for 4-bit weights"},
    // After the length of the header, whose upper half is zero.
    {4, "\0\0\0\0{\""sv, valid,
     "this is a safetensors file, which holds weights and no graph; export the model with "
     "`optimum-cli export onnx`, or load it in PyTorch and save a .pt2 with `torch.export.save`"},
    {0, "ML\xefR", valid,
     "this is StableHLO, as JAX exports it; export the function to ONNX instead, as jax2onnx does"},
    {0, "\x1f\x8b", broken, "this is a gzip archive; unpack it, and open the model that it holds"},
};

}  // namespace

void refuse_content(std::string_view content) {
  for (const Foreign& foreign : known) {
    if (content.size() > foreign.offset &&
        content.substr(foreign.offset).starts_with(foreign.signature)) {
      fail(foreign.kind, "{}", foreign.advice);
    }
  }
  invalid(
      "{}; expected a Keras, TensorFlow, TensorFlow.js, TFLite, OpenVINO IR, ONNX or PyTorch model",
      content.empty() ? "there is no model here" : "the content is in no known format");
}

}  // namespace forerun
