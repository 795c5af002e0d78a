// The layouts in which older versions of Keras, Theano and cuDNN store weights.
#include <numeric>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/keras/generations.h"
#include "import/keras/layer_table.h"
#include "import/keras/weights.h"

namespace forerun::import::keras {
namespace {

// The places of a layer's gates among those of Keras 1, whose LSTM has the order i, c, f, o.
Ints gate_places(std::string_view kind) {
  if (kind == "LSTM" || kind == "ConvLSTM2D") return {0, 2, 1, 3};
  return kind == "GRU" ? Ints{0, 1, 2} : Ints{};
}

// Keras 1 has a kernel, a recurrent kernel and a bias for each gate.
Values join_gates(const Values& arrays, const Ints& places) {
  Values joined;
  for (int64_t role = 0; role < 3; ++role) {
    Values gates;
    for (const int64_t place : places) gates.push_back(arrays[3 * place + role]);
    joined.push_back(concat(gates, -1));
  }
  return joined;
}

// cuDNN keeps the matrix of each gate transposed, and two biases.
void undo_cudnn_layout(Values& weights, int64_t gates) {
  for (Value& kernel : std::span(weights).first(2)) {
    Values blocks = split(kernel, 1, gates);
    for (Value& block : blocks) {
      block = transpose(reshape(block, {block.extent(1), block.extent(0)}), {1, 0});
    }
    kernel = concat(blocks, 1);
  }
  weights[2] = reshape(weights[2], {2, -1});
  if (gates == 4) weights[2] = reduce(Reduction::sum, weights[2], {0});
}

// To [taps..., inputs, outputs], or in a transposed convolution [taps..., outputs, inputs].
Value reorder_keras_1_kernel(const SavedLayer& layer, Value kernel) {
  const std::string_view kind = layer.kind->name;
  if (kind == "Conv1D" && kernel.rank() == 4) {
    const bool taps_first = kernel.extent(0) == layer.config.at("kernel_size").counts(1)[0] &&
                            kernel.extent(1) == 1 &&
                            kernel.extent(3) == layer.config.at("filters").count();
    return squeeze(taps_first ? kernel : transpose(kernel, {2, 3, 1, 0}), {1});
  }
  if (layer.config["data_format"].equals("channels_first")) {
    Ints order(kernel.rank() - 2);
    std::iota(order.begin(), order.end(), 2);
    order.insert(order.end(), {1, 0});
    kernel = transpose(kernel, order);
  }
  return kind == "Conv2DTranspose" ? transpose(kernel, {0, 1, 3, 2}) : kernel;
}

// An architecture and its weights may come from different versions, so the shape has a say.
bool is_keras_1_kernel(const SavedLayer& layer, Value kernel) {
  const int rank = kernel.rank();
  if (rank < 4) return false;
  const Shape taps(layer.config.at("kernel_size").integers());
  const bool stated = layer.config["keras_1_kernel"].flag();
  if (!layer.kind->name.starts_with("Conv")) return stated;
  if (taps.rank() == 1 || !layer.config["data_format"].equals("channels_first")) {
    return stated || taps.rank() == 1;
  }
  return taps == kernel.shape().slice(2, rank) &&
         (stated || taps != kernel.shape().slice(0, rank - 2));
}

}  // namespace

int arrays_per_weight(const SavedLayer& layer) {
  const size_t gates = gate_places(layer.kind->name).size();
  return gates > 0 && layer.config["array_per_gate"].flag() ? static_cast<int>(gates) : 1;
}

Values modernize_weights(const SavedLayer& layer, Values weights) {
  const std::string_view kind = layer.kind->name;
  // An .h5 file has LoRA's two factors beside the kernel, and an archive has them merged.
  if (weights.size() > 2 && role_of(layer.weights.back()).starts_with("lora_")) {
    const double rank = layer.config.at("lora_rank").number();
    const Value product = matmul(weights.end()[-2], weights.back());
    weights[0] = weights[0] + product * (layer.config["lora_alpha"].number(rank) / rank);
    weights.resize(weights.size() - 2);
  }
  if (layer.config.has("kernel_size")) {
    for (Value& kernel : weights) {
      if (is_keras_1_kernel(layer, kernel)) kernel = reorder_keras_1_kernel(layer, kernel);
      if (!layer.config["flipped"].flag()) continue;
      for (int axis = 0; axis < kernel.rank() - 2; ++axis) kernel = reverse(kernel, axis);
    }
  }
  // Before Keras 1.2 each kernel of a Highway is followed by its bias.
  if (kind == "Highway" && weights.size() == 4 && weights[1].rank() == 1) {
    std::swap(weights[1], weights[2]);
  }
  const Ints places = gate_places(kind);
  if (places.empty()) return weights;
  if (weights.size() == 3 * places.size()) return join_gates(weights, places);
  if (weights.size() == 3 && weights[0].rank() == 2 && weights[1].rank() == 2 &&
      weights[2].shape() == Shape{2 * weights[1].extent(1)}) {
    undo_cudnn_layout(weights, std::ssize(places));
  }
  return weights;
}

}  // namespace forerun::import::keras
