#include "cli/bench_decoder.h"

#include <algorithm>

#include "core/stopwatch.h"
#include "forerun/generator.h"

namespace forerun::cli {
namespace {

double median(std::vector<double>& values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace

void time_decoder(const Model& model, double seconds, DecoderTiming& timing) {
  constexpr int64_t least_vocabulary = 16;
  Tokens prompt;
  for (int64_t at = 0; at < timing.prompt_tokens; ++at) prompt.push_back(at % least_vocabulary);
  Generator generator(model);
  std::vector<double> prompts, tokens;
  for (const Stopwatch whole; prompts.empty() || whole.ms() < 1000 * seconds; generator.reset()) {
    Stopwatch since_last;
    std::vector<double>* times = &prompts;
    generator.generate(prompt, {.max_new_tokens = timing.new_tokens + 1}, [&](int64_t /*token*/) {
      std::exchange(times, &tokens)->push_back(std::exchange(since_last, {}).ms());
      return true;
    });
  }
  timing.prompt_ms = median(prompts);
  timing.token_ms = median(tokens);
}

}  // namespace forerun::cli
