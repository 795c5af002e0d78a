// What the lowering of a layer is given: its config, its arguments and its weights.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/translator.h"
#include "import/keras/architecture.h"
#include "import/keras/layer_table.h"

namespace forerun::import::keras {

// What the calls of a layer share.
struct Context {
  Translator& translator;
  std::unordered_map<const SavedLayer*, Values> weights;
  std::unordered_map<const SavedLayer*, std::vector<size_t>> states;
};

class Call {
 public:
  Call(Context& context, const SavedLayer& layer, const Arguments& arguments,
       std::vector<Masked> tensors, bool training);

  const SavedLayer& layer;
  const Config& config;
  const bool training;  // Whether the model fixes `training=True` for this call.

  Builder& builder() const { return context_.translator.builder(); }
  // Runs the layer's row of the table.
  Results lower();
  // Checks that the input has the rank of the layer's row, or gives it that if it is open.
  void settle_rank();
  // The call of one of the layer's children, with the same arguments or on another input.
  Call inner(size_t child) const;
  Call inner(size_t child, Masked input) const;
  // The call of any other layer, or of a function that stands as one.
  Call other(const SavedLayer& callee, const Arguments& arguments,
             std::vector<Masked> tensors) const {
    return {context_, callee, arguments, std::move(tensors), training};
  }
  // For a layer whose randomness in training is not reproduced.
  void refuse_training() const;

  // The tensors in the first argument, with the masks that they carry or that `mask=` gives.
  const std::vector<Masked>& inputs() const { return inputs_; }
  const Masked& input() const;
  // The first of them in the layer's float type, and its mask.
  Value x() const { return computed(input().value); }
  Value mask() const { return input().mask; }
  // Float64 where the layer computes in that, and else float32.
  DType float_type() const { return float_type_; }
  Value computed(Value x) const { return cast(x, float_type_); }

  // The first argument as Python had it, and all the tensors that arguments may refer to.
  const Config& as_called() const;
  const std::vector<Masked>& tensors() const { return tensors_; }

  // An argument that is given by position or by keyword, or else in the config.
  const Config& argument(size_t position, std::string_view name) const;
  std::span<const Config> positional() const { return arguments_.positional.items(); }
  const Config& keywords() const { return arguments_.keywords; }
  const Config& option(std::string_view name) const { return argument(SIZE_MAX, name); }
  // The tensors in an argument, in order.
  std::vector<Masked> tensors_in(const Config& argument) const;
  // A tensor, a number, or nested lists of those. Plain numbers take the type `numbers`, or
  // without one float32, int32 or bool as they are spelled.
  Value value(const Config& argument, std::optional<DType> numbers = {}) const;

  // All its weights, which a layer that wraps it may change.
  Values& weights();
  // The layer's next weight. An extent of `expected` may be free.
  Value weight(std::string_view role, const std::optional<Shape>& expected = {});
  // The next weight if the layer has `use_bias`.
  Value bias(const Shape& expected);
  // Applies the layer's `activation`.
  Value activate(Value x) const;
  // State number `index` of a stateful layer, which starts as zeros.
  Value& state(size_t index, const Shape& shape);

  bool channels_first() const;
  // These move the channels to the back, and back again, if the layer has them first.
  Value channels_last(Value x) const { return channels_first() ? to_channels_last(x) : x; }
  Value channels_restored(Value x) const { return channels_first() ? to_channels_first(x) : x; }
  // The number of spatial axes that the layer's class works on.
  int spatial_rank() const { return layer.kind->rank - 2; }

 private:
  Context& context_;
  const Arguments& arguments_;
  std::vector<Masked> tensors_;
  std::vector<Masked> inputs_;
  DType float_type_;
  size_t next_weight_ = 0;
};

// The type that a dtype or a dtype policy is computed in: float32 for shorter floats, and for null.
DType number_type(const Config& dtype);

inline Value as_float(Value x) { return x.dtype() == DType::float64 ? x : cast(x, DType::float32); }

// A value with the type of the first of `parts`. A model whose outputs need it is refused for
// `cause`.
Value unusable(const Values& parts, const std::string& cause);

}  // namespace forerun::import::keras
