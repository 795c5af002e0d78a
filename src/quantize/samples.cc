#include "quantize/samples.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"
#include "core/numbers.h"
#include "forerun/tensor/arithmetic.h"
#include "runtime/conform.h"

namespace forerun::quantizer {
namespace {

// What one batch holds for one input.
class Column {
 public:
  Column(const TensorInfo& input, Tensor rows) : input_(input), rows_(std::move(rows)) {
    const int rank = input.shape ? input.shape->rank() : rows_.rank();
    stacked_ = rows_.rank() == rank + 1;
    if (!stacked_ && rank > 0 && input.shape) step_ = std::max<int64_t>((*input.shape)[0], 1);
  }

  // A scalar goes into every sample.
  bool is_scalar() const { return rows_.rank() == 0; }
  int64_t count() const { return is_scalar() ? 1 : divide_up(rows_.shape()[0], step_); }

  Tensor sample(int64_t index) const {
    Tensor tensor = is_scalar() ? rows_
                    : stacked_  ? rows_.batch(index).squeeze({0})
                                : filled(index * step_);
    check_input_shape(input_, tensor);
    if (Tensor converted = convert_input(input_, tensor, Workers()); converted.allocated())
      tensor = converted;
    tensor = tensor.contiguous();
    if (is_float(tensor.dtype()) &&
        !std::ranges::all_of(to_floats(tensor), [](float value) { return std::isfinite(value); })) {
      misuse(R"(input "{}" holds a NaN or an infinity)", input_.name);
    }
    return tensor;
  }

 private:
  // Where the rows run out they start over.
  Tensor filled(int64_t first) const {
    const int64_t total = rows_.shape()[0];
    if (first + step_ <= total) return rows_.batch(first, step_);
    Shape shape = rows_.shape();
    shape[0] = step_;
    const Tensor tensor(rows_.dtype(), shape);
    for (int64_t row = 0; row < step_; ++row)
      tensor.batch(row).fill(rows_.batch((first + row) % total));
    return tensor;
  }

  const TensorInfo& input_;
  Tensor rows_;
  bool stacked_ = false;
  int64_t step_ = 1;
};

std::vector<Column> arrange(const std::vector<NamedTensor>& batch,
                            const import::ImportedModel& model) {
  std::vector<Tensor> tensors(model.inputs.size());
  for (const auto& [name, tensor] : batch) {
    const TensorInfo* input = find_tensor(model.inputs, name);
    if (input != nullptr) {
      tensors[input - model.inputs.data()] = tensor;
    } else if (std::ranges::count(model.ignored_inputs, name) == 0) {
      misuse(R"(there are samples for "{}", and the inputs are {})", name,
             quoted_names(model.inputs));
    }
  }
  std::vector<Column> columns;
  for (size_t index = 0; index < tensors.size(); ++index) {
    if (!tensors[index].allocated())
      misuse(R"(there are no samples for "{}")", model.inputs[index].name);
    columns.emplace_back(model.inputs[index], tensors[index]);
  }
  return columns;
}

int64_t count_samples(const std::vector<Column>& columns) {
  std::optional<int64_t> count;
  for (const Column& column : columns) {
    if (column.is_scalar()) continue;
    if (count && column.count() != count) {
      misuse("one input has {} samples and another {}", *count, column.count());
    }
    count = column.count();
  }
  return count.value_or(1);
}

// Keeps every so many of a stream's samples. When it is full, it lets every other one go and keeps
// half as many from then on.
class Thinning {
 public:
  explicit Thinning(int64_t stride) : stride_(stride) {}

  void offer(const Sample& sample, size_t most, FunctionRef<void(const Sample&)> let_go) {
    if (++offered_ % stride_ != 0) return let_go(sample);
    for (Tensor& tensor : kept.emplace_back(sample)) tensor = tensor.clone();
    if (kept.size() <= most) return;
    std::vector<Sample> fewer;
    for (size_t index = 0; index < kept.size(); ++index) {
      if (index % 2 == 0) {
        let_go(kept[index]);
      } else {
        fewer.push_back(kept[index]);
      }
    }
    kept = std::move(fewer);
    stride_ *= 2;
  }

  std::vector<Sample> kept;

 private:
  int64_t stride_;
  int64_t offered_ = 0;
};

// Small samples have small outputs, which tell less and cost less.
size_t most_kept(const Sample& sample) {
  constexpr size_t room = 1 << 16, fewest = 12, most = 256;
  size_t bytes = 1;
  for (const Tensor& tensor : sample) bytes += tensor.byte_count();
  return std::clamp(room / bytes, fewest, most);
}

}  // namespace

KeptSamples read_samples(const SampleReader& reader, const import::ImportedModel& model,
                         FunctionRef<void(const Sample&)> calibrate) {
  constexpr int64_t one_held_in = 5;
  KeptSamples samples;
  Thinning held(one_held_in), tuning(1);
  const auto use = [&](const Sample& sample) {
    calibrate(sample);
    ++samples.calibrated;
    tuning.offer(sample, most_kept(sample) / 2, [](const Sample&) {});
  };
  // The last sample waits, as it is held back if no other is.
  Sample last;
  int64_t number = 0;
  for (std::vector<NamedTensor> batch; reader && !(batch = reader(model.inputs)).empty();) {
    const std::vector<Column> columns = arrange(batch, model);
    for (int64_t index = 0, count = count_samples(columns); index < count; ++index) {
      if (number++ > 0) held.offer(last, most_kept(last), use);
      last.clear();
      try {
        for (const Column& column : columns) last.push_back(column.sample(index).clone());
      } catch (const Error& error) {
        throw error.within(fmt::format("sample {}", number));
      }
    }
  }
  if (number == 0) return samples;
  if (held.kept.empty()) held.kept.push_back(last);
  if (number == 1 || number > one_held_in) use(last);
  samples.held_back = std::move(held.kept);
  samples.tuning = std::move(tuning.kept);
  return samples;
}

}  // namespace forerun::quantizer
