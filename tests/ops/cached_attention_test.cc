// Attention over a growing cache, step by step, against a naive loop over the whole sequence.
#include "graph/ops/cached_attention.h"

#include <cmath>

#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

using A = op::CachedAttention;
using Doubles = std::vector<double>;

struct Sequence {
  Sequence(Random& random, const A& attributes, int64_t length, DType stored = DType::float32)
      : op(attributes),
        dtype(stored),
        batch(random.integer(1, 2)),
        steps(length),
        key_heads(random.integer(1, 2)),
        heads(key_heads * random.pick({1, 3, 4})),
        depth(random.pick({6, 16, 32, 80})),
        pairs(random.pick<int64_t>({0, 2, depth / 2})),
        q(random.tensor({batch, steps, heads, depth}, DType::float32, -2, 2)),
        k(random.tensor({batch, steps, key_heads, depth}, DType::float32, -2, 2)),
        v(random.tensor({batch, steps, key_heads, depth})),
        cosines(random.tensor({steps, pairs})),
        sines(random.tensor({steps, pairs})) {
    if (random.chance(0.3)) sinks = random.tensor({heads});
    if (random.chance(0.4))
      mask =
          random.tensor({batch, random.chance() ? heads : 1, steps, steps}, DType::float32, -4, 0);
  }

  Doubles rotated(const Tensor& x) const {
    const Doubles before = doubles(x), c = doubles(cosines), s = doubles(sines);
    Doubles after = before;
    for_each_index({batch, steps, x.shape()[2], pairs}, [&](const Shape& at) {
      const int64_t first =
          flat_index(x.shape(), {at[0], at[1], at[2], op.interleaved ? 2 * at[3] : at[3]});
      const int64_t second = first + (op.interleaved ? 1 : pairs), angle = at[1] * pairs + at[3];
      after[first] = c[angle] * before[first] - s[angle] * before[second];
      after[second] = s[angle] * before[first] + c[angle] * before[second];
    });
    return after;
  }

  Tensor expected() const {
    const Doubles query = rotated(q), key = rotated(k), value = doubles(v);
    Doubles result;
    for_each_index({batch, steps, heads}, [&](const Shape& at) {
      Doubles sum(depth);
      const int64_t own = flat_index({batch, steps, heads}, at) * depth;
      double total = sinks.allocated() ? std::exp(sinks.at<float>({at[2]})) : 0;
      for (int64_t j = op.window > 0 ? std::max<int64_t>(0, at[1] + 1 - op.window) : 0; j <= at[1];
           ++j) {
        const int64_t other =
            ((at[0] * steps + j) * key_heads + at[2] / (heads / key_heads)) * depth;
        double score = 0;
        for (int64_t d = 0; d < depth; ++d)
          score += query[own + d] * key[other + d] / std::sqrt(depth);
        if (op.softcap > 0) score = op.softcap * std::tanh(score / op.softcap);
        if (mask.allocated()) score += mask.at<float>({at[0], at[2] % mask.shape()[1], at[1], j});
        const double weight = std::exp(score);
        total += weight;
        for (int64_t d = 0; d < depth; ++d) sum[d] += weight * value[other + d];
      }
      for (const double each : sum) result.push_back(each / total);
    });
    return from_doubles(DType::float64, q.shape(), result);
  }

  // Takes (query, key, value, past key, past value, lengths, mask, positions).
  LoadedGraph load(int threads) const {
    constexpr int64_t free = Shape::free;
    const Type any{DType::float32, Shape::filled(4, free)};
    const Type cache{dtype, Shape{free, key_heads, free, depth}};
    const Types types{any,   any,
                      any,   cache,
                      cache, {DType::int64, Shape{batch}},
                      any,   {DType::int64, Shape{1, 1}}};
    const auto build = [&](const Values& in) {
      Builder& builder = in[0].builder();
      const auto given = [&](const Tensor& x) {
        return x.allocated() && x.count() > 0 ? builder.constant(x) : Value();
      };
      Values operands(in.begin(), in.begin() + A::mask);
      operands.resize(A::positions + 1);
      if (mask.allocated()) operands[A::mask] = in[6];
      if (op.evicts || has_lengths) operands[A::lengths] = in[5];
      if (has_positions) operands[A::positions] = in[7];
      operands[A::sinks] = given(sinks);
      operands[A::cosines] = given(cosines);
      operands[A::sines] = given(sines);
      return builder.add(op, operands);
    };
    return LoadedGraph(build_graph(types, build), test_options(threads));
  }

  std::vector<Tensor> empty(int64_t room = 0) const {
    const Tensor cache = Tensor::zeros(dtype, {batch, key_heads, room, depth});
    return {{}, cache, cache};
  }

  // Steps [first, end), after the results of the run before.
  std::vector<Tensor> run(const LoadedGraph& graph, const std::vector<Tensor>& before,
                          int64_t first, int64_t end) const {
    return graph.run(
        {q.slice(1, first, end), k.slice(1, first, end), v.slice(1, first, end), before[1],
         before[2], from_doubles(DType::int64, {batch}, Doubles(batch, static_cast<double>(end))),
         mask.allocated() ? mask.slice(2, first, end) : q, Tensor::of<int64_t>({1, 1}, {first})});
  }

  A op;
  DType dtype;
  int64_t batch, steps, key_heads, heads, depth, pairs;
  Tensor q, k, v, cosines, sines, sinks, mask;
  bool has_lengths = false, has_positions = false;
};

TEST(CachedAttention, StepsGiveWhatTheWholeSequenceGives) {
  Random random(1);
  for (int trial = 0; trial < trials(30); ++trial) {
    const A op{.softcap = random.chance(0.2) ? 3.0F : 0.0F,
               .causal = true,
               .window = random.pick({0, 0, 5, 70}),
               .interleaved = random.chance(0.3)};
    const bool is_short = trial % 10 == 2;
    Sequence sequence(random, op, random.pick({9, 40, 150, 540}),
                      is_short ? DType::float16 : DType::float32);
    sequence.op.evicts = op.window > 0 && random.chance(0.7);
    sequence.has_lengths = random.chance(0.4);
    sequence.has_positions = random.chance(0.3);
    const Tensor expected = sequence.expected();
    const LoadedGraph graph = sequence.load(0), alone = sequence.load(1);
    std::vector<Tensor> results = sequence.empty(
        sequence.op.evicts ? random.pick<int64_t>({0, op.window, op.window + 3}) : 0);
    for (int64_t first = 0, end = 0; first < sequence.steps; first = end) {
      end = std::min<int64_t>(sequence.steps, first + random.pick({1, 1, 1, 2, 7, 80}));
      const Tensor serial = sequence.run(alone, results, first, end)[0];
      results = sequence.run(graph, results, first, end);
      ASSERT_TRUE(
          is_close(results[0], doubles(expected.slice(1, first, end)), is_short ? 1e-2 : 1e-5))
          << "trial " << trial << ", steps " << first << " to " << end;
      ASSERT_TRUE(same_bits(results[0], serial));
    }
  }
}

TEST(CachedAttention, GrowsInPlaceAndNeverChangesWhatItHasShown) {
  Random random(2);
  const Sequence sequence(random, {.causal = true}, 12);
  const Tensor expected = sequence.expected();
  const LoadedGraph graph = sequence.load(0);
  const std::vector<Tensor> prompt = sequence.run(graph, sequence.empty(), 0, 4);
  EXPECT_TRUE(prompt[1].is_contiguous());
  const std::vector<Tensor> fifth = sequence.run(graph, prompt, 4, 5),
                            sixth = sequence.run(graph, fifth, 5, 6);
  EXPECT_EQ(sixth[1].data(), fifth[1].data());

  // The same past again, with other steps after it.
  const Tensor shown = sixth[1].clone();
  const std::vector<Tensor> other = sequence.run(graph, fifth, 9, 11);
  EXPECT_NE(other[1].data(), fifth[1].data());
  EXPECT_TRUE(same_bits(sixth[1].contiguous(), shown));
  EXPECT_TRUE(is_close(sequence.run(graph, sixth, 6, 12)[0], doubles(expected.slice(1, 6, 12))));
}

TEST(CachedAttention, RefusesAContextPastItsTables) {
  Random random(3);
  Sequence sequence(random, {.causal = true}, 6);
  sequence.cosines = sequence.sines = random.tensor({4, 2});
  const LoadedGraph graph = sequence.load(0);
  EXPECT_EQ(error_of([&] { sequence.run(graph, sequence.empty(), 0, 6); }),
            "the context would have 5 tokens, and the model's limit is 4");
}

}  // namespace
}  // namespace forerun::testing
