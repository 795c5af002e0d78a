// The layers that draw random numbers.
#include "import/common/ops/multinomial.h"
#include "import/openvino/operators.h"

namespace forerun::import::openvino {
namespace {

// Two seeds of 0 ask for fresh numbers. Seeds take all 64 bits, so they are mixed as text.
std::optional<uint64_t> seed_of(const Call& call) {
  const std::string seeds = call.text("global_seed", "0") + " " + call.text("op_seed", "0");
  return seeds == "0 0" ? std::nullopt : std::optional(std::hash<std::string>()(seeds));
}

// (shape, low, high)
Value random_uniform(const Call& call) {
  const DType dtype = call.type("output_type", DType::float32);
  const DType real = is_float(dtype) ? dtype : DType::float64;
  const auto bound = [&](size_t index) { return reshape(cast(call[index], real), Ints{}); };
  const Value x =
      draw(Noise::uniform, call.vector(0), real, seed_of(call)) * (bound(2) - bound(1)) + bound(1);
  return is_float(dtype) ? x : cast(map(Function::floor, x), dtype);
}

Value draw_classes(const Call& call) {
  const Value logits = call.flag("log_probs") ? call[0] : map(Function::log, call[0]);
  return cast(multinomial(logits, call[1], seed_of(call), call.flag("with_replacement")),
              call.type("convert_type", DType::int64));
}

}  // namespace

Operators random_operators() {
  // `alignment` names the framework whose generator OpenVINO imitates.
  static constexpr Operator table[] = {
      {"Multinomial", draw_classes},
      {"RandomUniform", random_uniform, "alignment"},
  };
  return table;
}

}  // namespace forerun::import::openvino
