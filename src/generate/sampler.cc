#include "generate/sampler.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/fail.h"
#include "forerun/tensor/arithmetic.h"
#include "forerun/tensor/reduce.h"

namespace forerun::generate {
namespace {

struct Candidate {
  float weight;
  int32_t token;
};

bool is_likelier(const Candidate& a, const Candidate& b) {
  return a.weight > b.weight || (a.weight == b.weight && a.token < b.token);
}

double total_of(const std::vector<Candidate>& candidates) {
  double total = 0;
  for (const Candidate& candidate : candidates) total += candidate.weight;
  return total;
}

void keep_nucleus(std::vector<Candidate>& candidates, double share) {
  const double total = total_of(candidates);
  // Those under this weight cannot make up the rest even all together, and need no sorting.
  const double least = total * (1 - share) / static_cast<double>(candidates.size());
  std::erase_if(candidates, [&](const Candidate& candidate) { return candidate.weight < least; });
  std::ranges::sort(candidates, is_likelier);
  size_t kept = 0;
  for (double sum = 0; kept < candidates.size() && sum < share * total;)
    sum += candidates[kept++].weight;
  candidates.resize(kept);
}

}  // namespace

int64_t sample(const Tensor& scores, const GenerateOptions& options, std::mt19937_64& random) {
  const auto best = static_cast<int64_t>(argmax(scores, 0).item());
  const float highest = scores.values<float>()[best];
  if (!std::isfinite(highest))
    misuse("the model gave a score of {}, so no token can be chosen", highest);
  if (options.temperature == 0) return best;

  const Tensor weights = exp((scores - highest) / std::max(options.temperature, 1e-30));
  std::vector<Candidate> candidates;
  candidates.reserve(weights.count());
  for (const float weight : weights.values<float>()) {
    candidates.push_back({weight, static_cast<int32_t>(candidates.size())});
  }
  if (options.top_k > 0 && options.top_k < std::ssize(candidates)) {
    std::ranges::partial_sort(candidates, candidates.begin() + options.top_k, is_likelier);
    candidates.resize(options.top_k);
  }
  if (options.top_p < 1) keep_nucleus(candidates, options.top_p);
  // The standard's distributions differ between libraries, and a seed should not.
  double left = static_cast<double>(random() >> 11) * 0x1p-53 * total_of(candidates);
  for (const Candidate& candidate : candidates) {
    left -= candidate.weight;
    if (left < 0) return candidate.token;
  }
  return best;
}

}  // namespace forerun::generate
