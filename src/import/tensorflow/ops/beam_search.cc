#include "import/tensorflow/ops/beam_search.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>

#include "graph/ops/checks.h"

namespace forerun::import::tensorflow {
namespace {

constexpr double never = -INFINITY;

double log_add(double a, double b) {
  return a == never ? b : std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

// The log probabilities of the alignments that spell a text, by what they end in.
struct Chance {
  double blank = never;
  double label = never;
  double total = never;  // `never` while the text is not in the beam.
};

// A text: its parent's, and one more label.
struct Prefix {
  Prefix* parent = nullptr;
  int64_t label = -1;
  Chance now, before;
  std::map<int64_t, Prefix*> children;

  // A label that repeats the last one counts anew only after a blank.
  double chance_before(int64_t next) const { return next == label ? before.blank : before.total; }
};

// A text that is pushed out has no say in the rest of its step, as in TensorFlow.
class Beam {
 public:
  explicit Beam(int64_t width) : width_(static_cast<size_t>(width)) {
    texts_.push_back(&prefixes_.emplace_back(Prefix{.now = {.blank = 0, .total = 0}}));
  }

  void step(std::span<const double> scores) {
    const std::vector<Prefix*> earlier = ranked();
    for (Prefix* text : earlier) text->before = text->now;
    for (Prefix* text : earlier) carry_on(*text, scores);
    std::ranges::make_heap(texts_, is_likelier);
    for (Prefix* text : earlier) {
      if (admits(text->before.total)) extend(*text, scores.first(scores.size() - 1));
    }
  }

  const std::vector<Prefix*>& ranked() {
    std::ranges::stable_sort(texts_, is_likelier);
    return texts_;
  }

 private:
  static bool is_likelier(const Prefix* a, const Prefix* b) { return a->now.total > b->now.total; }

  static void carry_on(Prefix& text, std::span<const double> scores) {
    Chance& now = text.now;
    if (text.parent != nullptr) {
      if (text.parent->now.total != never) {
        now.label = log_add(now.label, text.parent->chance_before(text.label));
      }
      now.label += scores[text.label];
    }
    now.blank = text.before.total + scores.back();
    now.total = log_add(now.blank, now.label);
  }

  bool admits(double chance) const {
    return chance > never && (texts_.size() < width_ || chance > texts_.front()->now.total);
  }

  void extend(Prefix& text, std::span<const double> scores) {
    auto known = text.children.begin();
    for (int64_t label = 0; label < std::ssize(scores); ++label) {
      Prefix* child = nullptr;
      if (known != text.children.end() && known->first == label) child = known++->second;
      if (child != nullptr && child->now.total != never) continue;
      const double chance = text.chance_before(label) + scores[label];
      if (!admits(chance)) {
        if (child != nullptr) child->before = {};
        continue;
      }
      if (child == nullptr) {
        child = text.children[label] = &prefixes_.emplace_back(Prefix{&text, label});
      }
      if (texts_.size() == width_) {
        std::ranges::pop_heap(texts_, is_likelier);
        texts_.back()->now = {};
        texts_.pop_back();
      }
      child->now = {.label = chance, .total = chance};
      texts_.push_back(child);
      std::ranges::push_heap(texts_, is_likelier);
    }
  }

  size_t width_;
  std::deque<Prefix> prefixes_;
  std::vector<Prefix*> texts_;  // Within a step, a heap with the least likely in front.
};

// A NaN would upset the order of the texts, so it counts as impossible.
std::vector<double> log_softmax(std::span<const double> logits) {
  double sum = never;
  for (const double logit : logits) sum = log_add(sum, logit);
  std::vector<double> scores;
  for (const double logit : logits) scores.push_back(std::fmax(logit - sum, never));
  return scores;
}

}  // namespace

Types CtcBeamSearch::infer(const Operands& in) const {
  constexpr int64_t widest = 1 << 16;
  if (paths < 1 || paths > width) invalid("a beam of {} cannot give {} paths", width, paths);
  if (width > widest) fail(Error::Kind::limit, "beam_width is {}; the limit is {}", width, widest);
  const Shape shape = op::expect_rank(in[0], 3, "the scores");
  return {{DType::int64, Shape{paths, shape[1], shape[0]}},
          {DType::float64, Shape{shape[1], paths}}};
}

std::vector<Tensor> CtcBeamSearch::run(std::span<const Tensor> in) const {
  const Shape& shape = in[0].shape();
  const std::span<const int64_t> lengths = in[1].values<int64_t>();
  if (shape.rank() != 3 || shape[1] != std::ssize(lengths) || shape[2] < 1) {
    misuse("scores of shape {} do not suit {} lengths", shape, lengths.size());
  }
  Tensor labels(DType::int64, {paths, shape[1], shape[0]});
  Tensor chances(DType::float64, {shape[1], paths});
  std::ranges::fill(labels.values<int64_t>(), -1);
  for (int64_t item = 0; item < shape[1]; ++item) {
    if (lengths[item] > shape[0]) misuse("a length is {}, of {} steps", lengths[item], shape[0]);
    Beam beam(width);
    for (int64_t step = 0; step < lengths[item]; ++step) {
      const int64_t first = (step * shape[1] + item) * shape[2];
      beam.step(log_softmax(in[0].values<double>().subspan(first, shape[2])));
    }
    const std::vector<Prefix*>& texts = beam.ranked();
    if (std::ssize(texts) < paths) misuse("there are {} texts for {} paths", texts.size(), paths);
    for (int64_t path = 0; path < paths; ++path) {
      chances.at<double>({item, path}) = texts[path]->now.total;
      Ints backwards;
      for (const Prefix* text = texts[path]; text->parent != nullptr; text = text->parent) {
        backwards.push_back(text->label);
      }
      std::ranges::reverse_copy(
          backwards, labels.values<int64_t>().begin() + (path * shape[1] + item) * shape[0]);
    }
  }
  return {labels, chances};
}

}  // namespace forerun::import::tensorflow
