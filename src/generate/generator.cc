// The sequences of a batch go in step. One whose prompt is longer than the others is fed its own
// tokens while they generate, so nothing is padded, and every kind of cache stays right.
#include "forerun/generator.h"

#include <algorithm>

#include "core/fail.h"
#include "generate/decoder.h"
#include "generate/sampler.h"

namespace forerun {
namespace {

// A prompt is read in parts of this many tokens, which bounds a run's memory and reuses its plans.
constexpr int64_t part_length = 384;

void check(const std::vector<Tokens>& prompts, const GenerateOptions& options) {
  if (prompts.empty() || std::ranges::any_of(prompts, &Tokens::empty))
    misuse("a prompt has no tokens");
  for (const Tokens& prompt : prompts) {
    if (const int64_t lowest = std::ranges::min(prompt); lowest < 0)
      misuse("the token {} is negative", lowest);
  }
  if (options.max_new_tokens < 0)
    misuse("max_new_tokens is {}, expected 0 or more", options.max_new_tokens);
  if (!(options.temperature >= 0))
    misuse("the temperature is {}, expected 0 or more", options.temperature);
  if (options.top_k < 0) misuse("top_k is {}, expected 0 or more", options.top_k);
  if (!(options.top_p > 0 && options.top_p <= 1))
    misuse("top_p is {}, expected more than 0 and at most 1", options.top_p);
}

}  // namespace

struct Generator::Session {
  generate::Decoder decoder;
  GenerateOptions options;
  std::vector<Tokens> sequences;
  std::vector<int64_t> tokens_left;
  std::vector<std::mt19937_64> random;  // By sequence, so that none depends on the others.
  Tensor scores;                        // After the decoder's last token, until they are used.

  bool is_done() const { return std::ranges::count(tokens_left, 0) == std::ssize(tokens_left); }

  // Reads as far as the shortest sequence goes, and gives the scores there.
  static Tensor read_on(generate::Decoder& decoder, const std::vector<Tokens>& sequences,
                        const RunOptions& options) {
    const int64_t end = std::ssize(*std::ranges::min_element(sequences, {}, &Tokens::size));
    Tensor last;
    while (decoder.length() < end)
      last = decoder.read(sequences, std::min(end, decoder.length() + part_length), options);
    return last;
  }
};

Generator::Generator(const Model& model) : session_(new Session{generate::Decoder(model)}) {}
Generator::Generator(Generator&&) noexcept = default;
Generator& Generator::operator=(Generator&&) noexcept = default;
Generator::~Generator() = default;

bool Generator::accepts(const Model& model) try {
  const generate::Decoder decoder(model);
  return true;
} catch (const Error&) {
  return false;
}

void Generator::start(const std::vector<Tokens>& prompts, const GenerateOptions& options) {
  check(prompts, options);
  Session next{session_->decoder.branch(), options, prompts,
               Tokens(prompts.size(), options.max_new_tokens)};
  if (next.decoder.history().size() != prompts.size()) next.decoder.restart(prompts.size());
  // The last token of a prompt is read in any case, for its scores.
  int64_t known = next.decoder.length();
  const uint64_t seed = options.seed ? *options.seed : std::random_device()();
  for (size_t index = 0; index < prompts.size(); ++index) {
    const Tokens& prompt = prompts[index];
    const auto differs = std::ranges::mismatch(prompt, next.decoder.history()[index]).in1;
    known = std::min({known, differs - prompt.begin(), std::ssize(prompt) - 1});
    std::seed_seq own{seed & UINT32_MAX, seed >> 32, uint64_t{index}};
    next.random.emplace_back(own);
  }
  next.decoder.cut_to(known);
  next.scores = Session::read_on(next.decoder, prompts, options.run);
  *session_ = std::move(next);
}

std::vector<Generator::Token> Generator::next() {
  Session& s = *session_;
  std::vector<Token> tokens;
  while (tokens.empty() && !s.is_done()) {
    if (!s.scores.allocated()) s.scores = Session::read_on(s.decoder, s.sequences, s.options.run);
    const auto is_due = [&](size_t index) {
      return std::ssize(s.sequences[index]) == s.decoder.length();
    };
    for (size_t index = 0; index < s.sequences.size(); ++index) {
      if (!is_due(index) || s.tokens_left[index] == 0) continue;
      const Tensor own = s.scores.batch(static_cast<int64_t>(index)).squeeze({0});
      tokens.push_back({index, generate::sample(own, s.options, s.random[index])});
    }
    for (const auto [index, id] : tokens) {
      s.sequences[index].push_back(id);
      const bool stops = std::ranges::count(s.options.stop_tokens, id) > 0;
      s.tokens_left[index] = stops ? 0 : s.tokens_left[index] - 1;
    }
    // A sequence that has ended keeps its place in the batch by repeating its last token.
    for (size_t index = 0; index < s.sequences.size(); ++index) {
      if (is_due(index)) s.sequences[index].push_back(s.sequences[index].back());
    }
    s.scores = {};
  }
  return tokens;
}

Tokens Generator::generate(const Tokens& prompt, const GenerateOptions& options,
                           const std::function<bool(int64_t)>& on_token) {
  start({prompt}, options);
  Tokens reply;
  for (std::vector<Token> step; !(step = next()).empty();) {
    reply.push_back(step[0].id);
    if (on_token && !on_token(step[0].id)) break;
  }
  return reply;
}

std::vector<Tokens> Generator::generate_batch(const std::vector<Tokens>& prompts,
                                              const GenerateOptions& options) {
  start(prompts, options);
  std::vector<Tokens> replies(prompts.size());
  for (std::vector<Token> step; !(step = next()).empty();) {
    for (const auto [sequence, id] : step) replies[sequence].push_back(id);
  }
  return replies;
}

int64_t Generator::cached_tokens() const { return session_->decoder.length(); }

void Generator::reset() {
  session_->decoder.restart(0);
  *session_ = {std::move(session_->decoder)};
}

}  // namespace forerun
