// Generating tokens with a decoder-only language model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "forerun/export.h"
#include "forerun/model.h"

namespace forerun {

using Tokens = std::vector<int64_t>;

struct GenerateOptions {
  int64_t max_new_tokens = 256;
  // With 0 the likeliest token is taken. Otherwise one is drawn, from scores divided by this.
  double temperature = 0;
  int64_t top_k = 0;  // Only so many of the likeliest take part. With 0, all.
  double top_p = 1;   // Of those, only the fewest whose probabilities reach this.
  std::optional<uint64_t> seed{};
  // A sequence ends with any of these, which is its last token.
  Tokens stop_tokens{};
  RunOptions run{};
};

// It keeps the cache of what it last read and wrote, and reads only the part of a new prompt that
// differs. One thread at a time may use it. Any number of generators may share a model.
class FORERUN_API Generator {
 public:
  // Throws unless the model takes input_ids and its caches, and gives logits.
  explicit Generator(const Model& model);
  Generator(Generator&&) noexcept;
  Generator& operator=(Generator&&) noexcept;
  ~Generator();

  static bool accepts(const Model& model);

  // The new tokens. `on_token` sees each as it comes, and ends the reply by returning false.
  Tokens generate(const Tokens& prompt, const GenerateOptions& options = {},
                  const std::function<bool(int64_t)>& on_token = {});
  // The same for several sequences in one batch. Their lengths may differ.
  std::vector<Tokens> generate_batch(const std::vector<Tokens>& prompts,
                                     const GenerateOptions& options = {});

  struct Token {
    size_t sequence;
    int64_t id;
  };
  // Step by step: after `start`, `next` gives at most one token for each sequence, and none once
  // all have ended. An error in either leaves the cache as it was before the call.
  void start(const std::vector<Tokens>& prompts, const GenerateOptions& options = {});
  std::vector<Token> next();

  // How many tokens of each sequence are in the cache.
  int64_t cached_tokens() const;
  // Frees the cache.
  void reset();

 private:
  struct Session;
  std::unique_ptr<Session> session_;
};

}  // namespace forerun
