// A language model with its caches, as something that reads tokens and scores the next one.
#pragma once

#include <vector>

#include "forerun/generator.h"

namespace forerun::generate {

class Decoder {
 public:
  // Throws, as a usage error, if the model's inputs and outputs are not those of a decoder.
  explicit Decoder(const Model& model);

  // An independent one at the same place. It shares the caches' memory.
  Decoder branch() const;

  // What has been read, by sequence. All have the same length.
  const std::vector<Tokens>& history() const { return history_; }
  int64_t length() const { return history_.empty() ? 0 : std::ssize(history_[0]); }

  void restart(size_t sequences);
  // Forgets all after the first `length` tokens, or all where the model's state cannot be cut.
  void cut_to(int64_t length);
  // Reads each sequence up to `end`, and gives the scores after it as float32 [sequences, tokens].
  Tensor read(const std::vector<Tokens>& sequences, int64_t end, RunOptions options);

 private:
  enum class Role : uint8_t { tokens, mask, positions, beams, has_past, zeros, one, past };
  struct Input {
    Role role;
    size_t present = 0;  // The output that the next run gets as this past.
    Tensor past;
  };

  static Input role_of(const Model& model, const TensorInfo& info);
  Tensor make_input(size_t index, const std::vector<Tokens>& sequences, int64_t end) const;

  Model model_;
  std::vector<Input> inputs_;
  size_t logits_;
  std::vector<bool> state_grows_;  // Whether a part of the model's state has a row for each token.
  std::vector<Tokens> history_;
};

}  // namespace forerun::generate
