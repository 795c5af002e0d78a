// KeepAbove: the elements of a float tensor that are above the attribute `threshold`, as a vector.
// Its length depends on the input's values.
#include <algorithm>
#include <forerun/extension.hpp>

namespace {

namespace ext = forerun::extension;

class KeepAbove {
 public:
  explicit KeepAbove(ext::Layer& layer) : threshold_(layer.number("threshold")) {
    if (layer.input_count() != 1) throw std::invalid_argument("KeepAbove takes one input");
    layer.set_output_count(1);
  }

  // While the model loads there are no values yet, and the length stays open.
  void infer(ext::Inputs inputs, ext::Outputs outputs) const {
    int64_t length = ext::unknown;
    if (inputs[0].data != nullptr) {
      const std::span x = ext::values<const float>(inputs[0]);
      length = std::count_if(x.begin(), x.end(), [&](float value) { return value > threshold_; });
    }
    outputs[0] = ext::typed(forerun::DType::float32, {length});
  }

  void compute(ext::Inputs inputs, ext::Outputs outputs) const {
    const std::span x = ext::values<const float>(inputs[0]);
    std::copy_if(x.begin(), x.end(), ext::values<float>(outputs[0]).begin(),
                 [&](float value) { return value > threshold_; });
  }

 private:
  double threshold_;
};

constexpr ForerunOperator operators[] = {ext::operator_of<KeepAbove>("KeepAbove")};
constexpr ForerunExtension library = ext::library_of(operators);

}  // namespace

const ForerunExtension* forerun_extension() { return &library; }
