#include "serve/sequences.h"

namespace forerun::serve {

void Sequences::run(const std::optional<Sequence>& sequence, std::span<const Tensor> inputs,
                    std::span<Tensor> outputs, const RunOptions& options) {
  if (!sequence) {
    model_.clone().run(inputs, outputs, options);
    return;
  }
  const Model own = find(*sequence);
  try {
    own.run(inputs, outputs, options);
  } catch (...) {
    if (sequence->starts) close(*sequence);
    throw;
  }
  if (sequence->ends) close(*sequence);
}

size_t Sequences::count() const {
  const std::lock_guard lock(mutex_);
  return open_.size();
}

Model Sequences::find(const Sequence& sequence) {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  if (sequence.starts) {
    std::erase_if(open_,
                  [&](const auto& entry) { return now - entry.second.last_used > longest_idle; });
    if (open_.size() >= most_open) throw Rejection{503, "too many sequences are open"};
    // Starting it over would hand one client's sequence to another that chose the same id.
    if (!open_.try_emplace(sequence.id, Open{model_.clone()}).second) {
      throw Rejection{409, "the sequence " + sequence.id + " is open already; choose another id"};
    }
  }
  const auto found = open_.find(sequence.id);
  if (found == open_.end()) {
    throw Rejection{400, "the sequence " + sequence.id +
                             " has ended, has lain idle too long, or lacked its sequence_start"};
  }
  found->second.last_used = now;
  return found->second.model;
}

void Sequences::close(const Sequence& sequence) {
  const std::lock_guard lock(mutex_);
  open_.erase(sequence.id);
}

}  // namespace forerun::serve
