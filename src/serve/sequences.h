// The states of a stateful model's clients, each apart from all others.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "forerun/model.h"
#include "serve/protocol.h"

namespace forerun::serve {

class Sequences {
 public:
  static constexpr size_t most_open = 10'000;
  static constexpr std::chrono::minutes longest_idle{10};

  // `model` itself is never run, so its state stays the first.
  explicit Sequences(Model model) : model_(std::move(model)) {}

  // Runs on the state of `sequence`, or without one on a state that starts afresh. A run that
  // fails leaves the sequence as it was.
  void run(const std::optional<Sequence>& sequence, std::span<const Tensor> inputs,
           std::span<Tensor> outputs, const RunOptions& options);

  size_t count() const;

 private:
  using Clock = std::chrono::steady_clock;
  struct Open {
    Model model;
    Clock::time_point last_used;
  };

  Model find(const Sequence& sequence);
  void close(const Sequence& sequence);

  const Model model_;
  mutable std::mutex mutex_;
  std::map<std::string, Open> open_;
};

}  // namespace forerun::serve
