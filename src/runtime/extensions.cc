#include "runtime/extensions.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "core/fail.h"
#include "forerun/custom_operator.h"
#include "forerun/extension.h"
#include "platform/shared_library.h"

namespace forerun {
namespace {

static_assert(FORERUN_BOOL == static_cast<int>(DType::boolean) &&
              FORERUN_MAX_RANK <= Shape::max_rank && FORERUN_UNKNOWN == Shape::free);

using Library = std::shared_ptr<void>;

ForerunTensor to_c(DType dtype, const std::optional<Shape>& shape, void* data = nullptr) {
  if (dtype > DType::boolean || (shape && shape->rank() > FORERUN_MAX_RANK)) {
    unsupported("an extension library takes NumPy's number types up to rank {}, and not {} {}",
                FORERUN_MAX_RANK, dtype, shape.value_or(Shape()));
  }
  ForerunTensor tensor{"", static_cast<int32_t>(dtype), FORERUN_UNKNOWN, {}, data};
  if (shape) {
    tensor.rank = shape->rank();
    std::copy(shape->begin(), shape->end(), tensor.shape);
  }
  return tensor;
}

ForerunTensor to_c(const Tensor& tensor) {
  return to_c(tensor.dtype(), tensor.shape(), tensor.data());
}

TensorInfo from_c(const ForerunTensor& tensor) {
  if (tensor.dtype < 0 || tensor.dtype > FORERUN_BOOL || tensor.rank < FORERUN_UNKNOWN ||
      tensor.rank > FORERUN_MAX_RANK) {
    misuse("the operator states an output of type {} and rank {}", tensor.dtype, tensor.rank);
  }
  TensorInfo info{.dtype = static_cast<DType>(tensor.dtype)};
  if (tensor.rank >= 0) info.shape = Shape(std::span(tensor.shape, tensor.rank));
  return info;
}

template <class Function, class... Arguments>
void call_checked(Function function, Arguments... arguments) {
  std::array<char, FORERUN_MESSAGE_SIZE + 1> message{};
  if (const int status = function(arguments..., message.data()); status != 0) {
    if (message[0] == 0) misuse("the operator failed with status {}", status);
    misuse("{}", message.data());
  }
}

// A library's operator, set up for one layer.
class Instance {
 public:
  Instance(Library library, const ForerunOperator& functions, CustomLayer layer)
      : library_(std::move(library)), functions_(functions), layer_(std::move(layer)) {
    for (const auto& [name, text, numbers] : layer_.attributes) {
      attributes_.push_back(
          {name.c_str(), text.c_str(), text.size(), numbers.data(), numbers.size()});
    }
    for (const auto& [name, weight] : layer_.weights) {
      weights_.emplace_back(to_c(weight)).name = name.c_str();
    }
    for (const TensorInfo& output : layer_.outputs) {
      declared_.push_back(to_c(output.dtype, output.shape));
    }
    view_ = {layer_.name.c_str(), layer_.kind.c_str(), attributes_.data(),   attributes_.size(),
             weights_.data(),     weights_.size(),     layer_.inputs.size(), declared_.data(),
             declared_.size(),    declared_.size()};
    if (functions_.create != nullptr) call_checked(functions_.create, &view_, &state_);
  }
  ~Instance() {
    if (functions_.destroy != nullptr) functions_.destroy(state_);
  }
  Instance(const Instance&) = delete;
  Instance& operator=(const Instance&) = delete;

  // The outputs, as far as they are known at load.
  std::vector<TensorInfo> outputs() const {
    std::vector<ForerunTensor> inputs;
    for (size_t index = 0; index < layer_.inputs.size(); ++index) {
      const TensorInfo& input = layer_.inputs[index];
      inputs.push_back(to_c(input.dtype, input.shape, layer_.constants[index].data()));
    }
    return infer(inputs);
  }

  std::vector<Tensor> compute(std::span<const Tensor> tensors) const {
    std::vector<ForerunTensor> inputs, outputs;
    for (const Tensor& tensor : tensors) inputs.push_back(to_c(tensor));
    std::vector<Tensor> results;
    for (const TensorInfo& output : infer(inputs)) {
      if (!output.shape) misuse("the operator leaves the rank of output {} open", results.size());
      const Shape& shape = *output.shape;
      if (std::any_of(shape.begin(), shape.end(), [](int64_t extent) { return extent < 0; })) {
        misuse("the operator gives output {} the shape {}", results.size(), shape);
      }
      outputs.push_back(to_c(results.emplace_back(output.dtype, shape)));
    }
    const ForerunCall call{inputs.data(), inputs.size(), outputs.data(), outputs.size()};
    call_checked(functions_.compute, state_, &call);
    return results;
  }

 private:
  std::vector<TensorInfo> infer(const std::vector<ForerunTensor>& inputs) const {
    constexpr size_t most_outputs = 1 << 16;
    if (view_.output_count > most_outputs)
      misuse("the operator has {} outputs", view_.output_count);
    std::vector<ForerunTensor> outputs(view_.output_count, to_c(DType::float32, {}));
    for (size_t index = 0; index < std::min(outputs.size(), declared_.size()); ++index) {
      outputs[index].dtype = declared_[index].dtype;
    }
    const ForerunCall call{inputs.data(), inputs.size(), outputs.data(), outputs.size()};
    call_checked(functions_.infer, state_, &call);
    std::vector<TensorInfo> infos(outputs.size());
    std::transform(outputs.begin(), outputs.end(), infos.begin(), from_c);
    return infos;
  }

  Library library_;  // It holds the code, so it goes last.
  ForerunOperator functions_;
  CustomLayer layer_;
  std::vector<ForerunAttribute> attributes_;
  std::vector<ForerunTensor> weights_;
  std::vector<ForerunTensor> declared_;
  ForerunLayer view_{};
  void* state_ = nullptr;
};

CustomOperator wrap(const Library& library, const ForerunOperator& functions) {
  return {functions.name, [library, functions](const CustomLayer& layer) {
            const auto instance = std::make_shared<const Instance>(library, functions, layer);
            return CustomKernel{instance->outputs(), [instance](std::span<const Tensor> inputs) {
                                  return instance->compute(inputs);
                                }};
          }};
}

std::vector<CustomOperator> load_library(const std::string& path) {
  const Library library = open_user_library(path, "the extension");
  auto* entry =
      reinterpret_cast<decltype(&forerun_extension)>(find_symbol(library, "forerun_extension"));
  if (entry == nullptr) {
    misuse(R"(the extension "{}" lacks the entry point forerun_extension)", path);
  }
  const ForerunExtension* extension = entry();
  if (extension == nullptr) misuse(R"(the entry point of the extension "{}" gave null)", path);
  if (extension->version != FORERUN_EXTENSION_VERSION) {
    misuse(R"(the extension "{}" was built for interface version {}, expected version {})", path,
           extension->version, int{FORERUN_EXTENSION_VERSION});
  }
  std::vector<CustomOperator> operators;
  for (const ForerunOperator& row : std::span(extension->operators, extension->operator_count)) {
    if (row.name == nullptr || row.infer == nullptr || row.compute == nullptr) {
      misuse(R"(operator {} of the extension "{}" lacks its name, infer or compute)",
             operators.size(), path);
    }
    operators.push_back(wrap(library, row));
  }
  return operators;
}

}  // namespace

LoadOptions with_extensions(LoadOptions options) {
  const auto own = std::exchange(options.operators, {});
  for (const std::string& path : options.extensions) {
    for (CustomOperator& custom : load_library(path)) {
      options.operators.push_back(std::make_shared<const CustomOperator>(std::move(custom)));
    }
  }
  options.operators.insert(options.operators.end(), own.begin(), own.end());
  return options;
}

}  // namespace forerun
