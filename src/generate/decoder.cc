#include "generate/decoder.h"

#include <algorithm>
#include <map>

#include "core/fail.h"

namespace forerun::generate {
namespace {

constexpr int steps_axis = 2;  // Of a cache [batch, heads, steps, depth].

// A past is empty along each axis that the file leaves free.
Tensor empty_past(const TensorInfo& info, int64_t sequences) {
  Shape shape = *info.shape;
  const int batch_axis = shape.rank() == 5 && shape[0] == 2 ? 1 : 0;  // Keys and values in one.
  std::replace(shape.begin(), shape.end(), Shape::free, int64_t{0});
  if ((*info.shape)[batch_axis] == Shape::free) shape[batch_axis] = sequences;
  return Tensor::zeros(info.dtype, shape);
}

}  // namespace

Decoder::Input Decoder::role_of(const Model& model, const TensorInfo& info) {
  static const std::map<std::string_view, Role> roles = {
      {"input_ids", Role::tokens},       {"attention_mask", Role::mask},
      {"position_ids", Role::positions}, {"cache_position", Role::positions},
      {"beam_idx", Role::beams},         {"use_cache_branch", Role::has_past},
      {"token_type_ids", Role::zeros},   {"num_logits_to_keep", Role::one}};
  if (const auto found = roles.find(info.name); found != roles.end()) return {found->second};
  for (const std::string_view prefix : {"past_key_values", "past"}) {
    if (!info.name.starts_with(prefix) || !info.shape || info.shape->rank() == 0) continue;
    const auto& outputs = model.outputs();
    const auto found =
        std::ranges::find(outputs, "present" + info.name.substr(prefix.size()), &TensorInfo::name);
    if (found != outputs.end()) return {Role::past, static_cast<size_t>(found - outputs.begin())};
  }
  misuse(
      R"(a generator cannot feed the input "{}"; it takes a decoder-only model, whose pasts are )"
      R"(named as its presents. Run this one in a loop of your own)",
      info.name);
}

Decoder::Decoder(const Model& model)
    : model_(model.clone()), logits_(model.output_index("logits")) {
  model.input_index("input_ids");
  for (const TensorInfo& info : model.inputs()) inputs_.push_back(role_of(model, info));
  if (!model.has_state() && std::ranges::count(inputs_, Role::past, &Input::role) == 0) {
    misuse(
        "the model has no cache; export it with its past, as the task text-generation-with-past "
        "does");
  }
  model_.reset_state();
  for (const auto& [name, tensor] : model_.state()) {
    state_grows_.push_back(tensor.rank() == 4 && tensor.shape()[steps_axis] == 0);
  }
}

Decoder Decoder::branch() const {
  Decoder other = *this;
  other.model_ = model_.clone();
  return other;
}

void Decoder::restart(size_t sequences) {
  history_.assign(sequences, {});
  model_.reset_state();
  for (size_t index = 0; index < inputs_.size(); ++index) {
    if (inputs_[index].role != Role::past) continue;
    inputs_[index].past = empty_past(model_.inputs()[index], static_cast<int64_t>(sequences));
  }
}

void Decoder::cut_to(int64_t kept) {
  if (kept >= length()) return;
  bool can_cut = kept > 0;
  const auto cut = [&](Tensor& cache, bool grows) {
    can_cut = can_cut && grows && cache.shape()[steps_axis] == length();
    if (can_cut) cache = cache.slice(steps_axis, 0, kept);
  };
  for (size_t index = 0; index < inputs_.size(); ++index) {
    if (inputs_[index].role != Role::past) continue;
    const Shape& declared = *model_.inputs()[index].shape;
    cut(inputs_[index].past, declared.rank() == 4 && declared[steps_axis] == Shape::free);
  }
  std::vector<NamedTensor> state = model_.state();
  for (size_t index = 0; index < state.size(); ++index) {
    // A lone truth value says whether the model has run.
    Tensor& part = state[index].tensor;
    if (part.dtype() != DType::boolean || part.rank() > 0) cut(part, state_grows_[index]);
  }
  if (!can_cut) return restart(history_.size());
  model_.set_state(state);
  for (Tokens& tokens : history_) tokens.resize(kept);
}

Tensor Decoder::make_input(size_t index, const std::vector<Tokens>& sequences, int64_t end) const {
  const Input& input = inputs_[index];
  if (input.role == Role::past) return input.past;
  const TensorInfo& info = model_.inputs()[index];
  const int64_t first = length(), steps = end - first, batch = std::ssize(sequences);
  const int rank = info.shape ? info.shape->rank() : 2;
  Shape shape{batch, steps};
  if (input.role == Role::mask) shape[1] = end;
  if (input.role == Role::beams) shape = {batch};
  if (input.role == Role::has_past || input.role == Role::one) shape = Shape::filled(rank, 1);
  // Models that also see pictures have a position for time, for height and for width.
  if (input.role == Role::positions && rank != 2) {
    shape = rank == 1 ? Shape{steps} : Shape{std::max<int64_t>((*info.shape)[0], 3), batch, steps};
  }
  Tensor tensor(DType::int64, shape);
  const std::span<int64_t> values = tensor.values<int64_t>();
  for (int64_t at = 0; at < std::ssize(values); ++at) {
    switch (input.role) {
      case Role::tokens: values[at] = sequences[at / steps][first + at % steps]; break;
      case Role::positions: values[at] = first + at % steps; break;
      case Role::beams: values[at] = at; break;
      case Role::has_past: values[at] = first > 0 ? 1 : 0; break;
      case Role::zeros: values[at] = 0; break;
      default: values[at] = 1;
    }
  }
  return tensor.cast(info.dtype);
}

Tensor Decoder::read(const std::vector<Tokens>& sequences, int64_t end, RunOptions options) {
  std::vector<Tensor> inputs, outputs(model_.outputs().size());
  inputs.reserve(inputs_.size());
  for (size_t index = 0; index < inputs_.size(); ++index)
    inputs.push_back(make_input(index, sequences, end));
  options.arranged = options.last_logits = true;
  model_.run(inputs, outputs, options);
  for (Input& input : inputs_) {
    if (input.role == Role::past) input.past = outputs[input.present];
  }
  for (size_t index = 0; index < sequences.size(); ++index) {
    Tokens& known = history_[index];
    known.insert(known.end(), sequences[index].begin() + std::ssize(known),
                 sequences[index].begin() + end);
  }
  const Tensor& logits = outputs[logits_];
  return logits.cast(DType::float32).reshape({std::ssize(sequences), logits.shape().back()});
}

}  // namespace forerun::generate
