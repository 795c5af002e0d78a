// The host's caches remain the truth, so a caller may branch, cut or replace them as on the CPU.
// The GPU has a mirror of those that the last run gave, and is sent any others.
#include "runtime/gpu/resident_decoder.h"

#include <algorithm>
#include <bit>
#include <map>

#include "backends/cpu/language/cached_attention.h"
#include "backends/gpu/device.h"
#include "core/numbers.h"
#include "kernels/movement/copy.h"
#include "runtime/gpu/decoder_parts.h"

namespace forerun {
namespace {

using Attention = op::CachedAttention;
using Layer = DecoderParts::Layer;

// Room comes in powers of two, so that few plans serve every length.
int64_t room_for(int64_t steps) { return std::max<int64_t>(std::bit_ceil<uint64_t>(steps), 512); }

void copy_strided(const Tensor& from, const Tensor& to) {
  kernels::StridedCopy(size_of(to.dtype()), to.shape(), from.strides(), to.strides())(
      from.data(), to.data(), Workers());
}

Tensor widened_mask(const Tensor& mask) {
  Shape shape = mask.shape();
  while (shape.rank() < 4) shape.insert(0, 1);
  const int64_t columns = shape[3];
  const Tensor given = mask.reshape(shape);
  shape[3] = room_for(columns);
  const Tensor wide = Tensor::zeros(DType::float32, shape);
  copy_strided(given, wide.slice(3, 0, columns));
  return wide;
}

// The keys and the values of records [batch, steps, record], as [batch, steps, key_heads, size].
std::array<Tensor, 2> halves(const Tensor& records, const Layer& layer) {
  const int64_t head = layer.depth + layer.width;
  const Tensor heads = records.view({records.shape()[0], records.shape()[1], layer.key_heads, head},
                                    {records.strides()[0], records.strides()[1], head, 1});
  return {heads.slice(3, 0, layer.depth), heads.slice(3, layer.depth, head)};
}

// Whether `past` is the first steps of a cache that is still held, and so has not changed.
bool is_start_of(const Tensor& past, const Tensor& cache) {
  if (!cache.allocated() || past.data() != cache.data() || past.shape()[2] > cache.shape()[2])
    return false;
  for (int axis = 0; axis < 4; ++axis) {
    if (past.shape()[axis] > 1 && past.strides()[axis] != cache.strides()[axis]) return false;
  }
  return true;
}

struct Mirror {
  int64_t batch = 0, room = 0;
  std::vector<gpu::BufferRef> caches;
  std::vector<std::array<Tensor, 2>> shown;  // By layer: the host's caches, as far as it has them.
  std::unique_ptr<Stage> body;
};

class ResidentDecoder final : public Stage {
 public:
  ResidentDecoder(DecoderParts parts, std::unique_ptr<Stage> staged, Devices& devices)
      : parts_(std::move(parts)),
        staged_(std::move(staged)),
        prelude_(make_executable(parts_.prelude, devices.host())),
        devices_(devices) {}

  void run(Inputs inputs, Results results, Run& run) const override {
    Known known;
    std::vector<Input> lent;
    for (size_t index = 0; index < inputs.size(); ++index) {
      known[parts_.whole.inputs[index]] = *inputs[index].tensor;
      lent.push_back({inputs[index].tensor});
    }
    prelude_->run(lent, places(known, parts_.prepared), run);

    std::vector<cpu::AttentionOperands> operands(parts_.layers.size());
    for (size_t index = 0; index < operands.size(); ++index) {
      const Node& node = parts_.layers[index].node;
      for (size_t at = Attention::past_key; at < node.inputs.size(); ++at) {
        if (node.inputs[at] != no_value) operands[index][at] = tensor_of(known, node.inputs[at]);
      }
    }
    if (!takes(known, operands)) return staged_->run(inputs, results, run);

    const std::lock_guard lock(mutex_);
    // Until the new plan is made, the old ones keep the weights on the GPU.
    const std::unique_ptr<Stage> outgrown = make_room(operands);
    const Tensor ledger = run_body(known, operands, run);
    for (size_t index = 0; index < operands.size(); ++index)
      append(index, ledger, std::move(operands[index]), known);
    for (size_t index = 0; index < results.size(); ++index) {
      const Tensor& result = tensor_of(known, parts_.whole.outputs[index]);
      const bool stays = !results[index]->allocated() && devices_.caches().holds(result);
      deliver(stays ? result : result.contiguous(), *results[index]);
    }
  }

 private:
  using Known = std::map<ValueId, Tensor>;
  using LayerOperands = std::span<cpu::AttentionOperands>;

  static std::vector<Tensor*> places(Known& known, const std::vector<ValueId>& values) {
    std::vector<Tensor*> found;
    for (const ValueId value : values) found.push_back(&known[value]);
    return found;
  }

  const Tensor& tensor_of(const Known& known, ValueId value) const {
    const Tensor& literal = parts_.whole.values[value].literal;
    return literal.allocated() ? literal : known.at(value);
  }

  // Follows the beams. What is empty or misshapen is left to the host, which has the words for it.
  bool takes(const Known& known, LayerOperands operands) const {
    const auto is_empty = [&](ValueId value) { return tensor_of(known, value).count() == 0; };
    if (std::ranges::any_of(parts_.feeds, is_empty) || std::ranges::any_of(parts_.masks, is_empty))
      return false;
    for (size_t index = 0; index < operands.size(); ++index) {
      cpu::AttentionOperands& in = operands[index];
      const Tensor &keys = in[Attention::past_key], &values = in[Attention::past_value];
      if (keys.rank() != 4 || values.rank() != 4 || in[Attention::mask].rank() > 4) return false;
      cpu::follow_beams(in);
      const Layer& layer = parts_.layers[index];
      const int64_t batch = operands[0][Attention::past_key].shape()[0], steps = keys.shape()[2];
      const bool fits = batch > 0 &&
                        keys.shape() == Shape{batch, layer.key_heads, steps,
                                              steps > 0 ? layer.depth : keys.shape()[3]} &&
                        values.shape() == Shape{batch, layer.key_heads, steps,
                                                steps > 0 ? layer.width : values.shape()[3]};
      const Tensor& lengths = in[Attention::lengths];
      if (!fits || (lengths.allocated() && lengths.count() != batch)) return false;
    }
    return true;
  }

  // Gives the body of the mirror that it replaces, if any.
  std::unique_ptr<Stage> make_room(LayerOperands operands) const {
    const int64_t batch = operands[0][Attention::past_key].shape()[0];
    int64_t steps = 0;
    for (const auto& in : operands) steps = std::max(steps, in[Attention::past_key].shape()[2]);
    if (batch == mirror_.batch && steps < mirror_.room) return nullptr;
    Mirror mirror{batch, room_for(steps + 1)};
    for (const Layer& layer : parts_.layers) {
      const auto cache = std::make_shared<gpu::Buffer>(
          gpu::Buffer{layer.dtype, mirror.room * batch * layer.record()});
      gpu::check_size(cache->dtype, cache->count, devices_.gpu()->traits());
      cache->memory = devices_.gpu()->upload({}, cache->padded_bytes());
      mirror.caches.push_back(cache);
    }
    mirror.shown.resize(operands.size());
    mirror.body = make_executable(parts_.body(mirror.caches, devices_.evaluator()), devices_);
    return std::exchange(mirror_, std::move(mirror)).body;
  }

  void send_past(size_t index, const Tensor& keys, const Tensor& values) const {
    // The run may write over some of it, and then fail.
    const std::array<Tensor, 2> shown = std::exchange(mirror_.shown[index], {});
    if (keys.shape()[2] == 0 || (is_start_of(keys, shown[0]) && is_start_of(values, shown[1])))
      return;
    const Layer& layer = parts_.layers[index];
    const Tensor records(layer.dtype, {keys.shape()[2], mirror_.batch, layer.record()});
    const std::array<Tensor, 2> to = halves(records, layer);
    copy_strided(keys.permute({2, 0, 1, 3}), to[0]);
    copy_strided(values.permute({2, 0, 1, 3}), to[1]);
    devices_.gpu()->write(*mirror_.caches[index]->memory,
                          {static_cast<const std::byte*>(records.data()), records.byte_count()});
  }

  // Gives the ledger.
  Tensor run_body(Known& known, LayerOperands operands, Run& run) const {
    std::vector<int32_t> counts;
    for (size_t index = 0; index < operands.size(); ++index) {
      const cpu::AttentionOperands& in = operands[index];
      send_past(index, in[Attention::past_key], in[Attention::past_value]);
      const Tensor &mask = in[Attention::mask], &lengths = in[Attention::lengths];
      const auto add = [&](int64_t count) {
        counts.push_back(static_cast<int32_t>(std::clamp<int64_t>(count, 0, INT32_MAX)));
      };
      add(in[Attention::past_key].shape()[2]);
      add(mask.rank() > 0 ? mask.shape().back() : 1);
      const bool hides =
          mask.rank() > 0 && parts_.layers[index].node.op.as<Attention>()->mask_may_be_short;
      add(hides ? mask.shape().back() : INT32_MAX);
      for (const int64_t length :
           lengths.allocated() ? to_integers(lengths.contiguous()) : Ints(mirror_.batch))
        add(length);
    }
    std::vector<Tensor> fed{Tensor::of<int32_t>(
        {std::ssize(operands), gpu::ResidentAttention::lengths + mirror_.batch}, counts)};
    for (const ValueId mask : parts_.masks) fed.push_back(widened_mask(tensor_of(known, mask)));
    for (const ValueId feed : parts_.feeds) fed.push_back(known.at(feed));
    std::vector<Input> inputs;
    for (const Tensor& tensor : fed) inputs.push_back({&tensor});
    Tensor ledger;
    std::vector<Tensor*> results = places(known, parts_.results);
    results.push_back(&ledger);
    mirror_.body->run(inputs, results, run);
    return ledger;
  }

  void append(size_t index, const Tensor& ledger, cpu::AttentionOperands in, Known& known) const {
    const Layer& layer = parts_.layers[index];
    const std::array<Tensor, 2> fresh =
        halves(ledger.slice(2, layer.first_column, layer.first_column + layer.record()), layer);
    in[Attention::key] = fresh[0];
    in[Attention::value] = fresh[1];
    const int64_t steps = in[Attention::past_key].shape()[2] + ledger.shape()[1];
    const Tensor& lengths = in[Attention::lengths];
    const bool is_plain =
        !lengths.allocated() || to_integers(lengths.contiguous()) == Ints(mirror_.batch, steps);
    try {
      const std::array<Tensor, 2> present =
          cpu::append_to_cache(*layer.node.op.as<Attention>(), std::move(in), devices_.caches());
      known[layer.node.outputs[Attention::present_key]] = present[0];
      known[layer.node.outputs[Attention::present_value]] = present[1];
      if (is_plain && present[0].shape()[2] == steps && steps <= mirror_.room)
        mirror_.shown[index] = present;
    } catch (const Error& error) {
      throw layer.node.blame(error);
    }
  }

  const DecoderParts parts_;
  const std::unique_ptr<Stage> staged_, prelude_;
  Devices& devices_;
  mutable ForkSafeMutex mutex_{ForkSafeMutex::Policy::abandoned};
  mutable Mirror mirror_;
};

}  // namespace

std::unique_ptr<Stage> with_resident_caches(const Graph& graph, std::unique_ptr<Stage> staged,
                                            Devices& devices) {
  if (devices.gpu()->traits().most_bindings < gpu::ResidentAttention::bindings) return staged;
  std::optional<DecoderParts> parts = DecoderParts::of(graph);
  if (!parts) return staged;
  return std::make_unique<ResidentDecoder>(std::move(*parts), std::move(staged), devices);
}

}  // namespace forerun
