#include "import/common/ops/soft_suppression.h"

#include <algorithm>
#include <cmath>
#include <queue>

#include "core/numbers.h"
#include "graph/arithmetic.h"

namespace forerun::import {
namespace {

// Intersection over union. A box is two opposite corners.
float overlap(const float* a, const float* b) {
  float shared = 1, area_a = 1, area_b = 1;
  for (const int axis : {0, 1}) {
    const auto [low_a, high_a] = std::minmax(a[axis], a[axis + 2]);
    const auto [low_b, high_b] = std::minmax(b[axis], b[axis + 2]);
    shared *= std::max(std::min(high_a, high_b) - std::max(low_a, low_b), 0.0F);
    area_a *= high_a - low_a;
    area_b *= high_b - low_b;
  }
  return area_a > 0 && area_b > 0 ? shared / (area_a + area_b - shared) : 0;
}

struct Candidate {
  float score;
  int64_t box;
  size_t compared = 0;  // With so many of the chosen.

  bool operator<(const Candidate& other) const {
    return score != other.score ? score < other.score : box > other.box;
  }
};

// (boxes, scores, most, floor, sigma, limit) -> (int64 indices, their lowered scores)
struct SoftSuppression {
  static constexpr std::string_view name = "SoftSuppression";
  static Types infer(const Operands& /*in*/) {
    const Shape list{Shape::free};
    return {{DType::int64, list}, {DType::float32, list}};
  }
  static std::vector<Tensor> run(std::span<const Tensor> in);
};

// A score is brought up to date only when it is the best, so most boxes are never looked at.
std::vector<Tensor> SoftSuppression::run(std::span<const Tensor> in) {
  if (in[1].rank() != 1 || in[0].shape() != Shape{in[1].count(), 4}) {
    misuse("the boxes {} do not fit the scores {}", in[0].shape(), in[1].shape());
  }
  const std::vector<float> boxes = to_floats(in[0]), scores = to_floats(in[1]);
  const int64_t most = to_integer(in[2]);
  const auto floor = static_cast<float>(to_number(in[3]));
  const auto sigma = static_cast<float>(to_number(in[4]));
  const auto limit = static_cast<float>(to_number(in[5]));
  std::priority_queue<Candidate> queue;
  for (int64_t box = 0; box < std::ssize(scores); ++box) {
    if (scores[box] > floor) queue.push({scores[box], box});
  }
  Ints chosen;
  std::vector<float> final_scores;
  while (std::ssize(chosen) < most && !queue.empty()) {
    Candidate best = queue.top();
    queue.pop();
    const float before = best.score;
    bool is_out = false;
    for (; best.compared < chosen.size() && !is_out; ++best.compared) {
      const float share = overlap(&boxes[4 * best.box], &boxes[4 * chosen[best.compared]]);
      best.score *= std::exp(-0.5F / sigma * share * share);
      is_out = share >= limit;
    }
    if (is_out) continue;
    if (best.score == before) {
      chosen.push_back(best.box);
      final_scores.push_back(best.score);
    } else if (best.score > floor) {
      queue.push(best);
    }
  }
  return {Tensor::of<int64_t>({std::ssize(chosen)}, chosen),
          Tensor::of<float>({std::ssize(chosen)}, final_scores)};
}

}  // namespace

Values suppress_softly(Value boxes, Value scores, Value most, Value floor, Value sigma,
                       Value limit) {
  return boxes.builder().add(
      SoftSuppression{}, {cast(boxes, DType::float32), cast(scores, DType::float32), most, floor,
                          sigma, limit ? limit : boxes.builder().scalar(DType::float32, INFINITY)});
}

}  // namespace forerun::import
