// MatMul, Attention and Recurrent against naive loops.

#include "graph/ops/products.h"

#include <algorithm>
#include <cmath>

#include "graph/arithmetic.h"
#include "graph/recurrent.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

using Doubles = std::vector<double>;

TEST(MatMul, MatchesTheNaiveLoop) {
  Random random(1);
  for (int trial = 0; trial < trials(80); ++trial) {
    const int64_t m = random.pick({1, 1, 2, 7, 13, 50, 230}), k = random.pick({0, 1, 3, 17, 64});
    const int64_t n = random.pick({1, 7, 16, 24, 50, 65, 150});
    const int64_t a_count = random.pick({1, 2}), b_count = random.pick({1, 1, 3});
    const op::MatMul op{random.chance(0.2), random.chance(0.3)};
    const DType dtype = trial % 10 == 8   ? DType::float64
                        : trial % 10 == 9 ? DType::int32
                                          : DType::float32;
    const bool constant = random.chance();
    const Tensor a =
        random.tensor({a_count, 1, op.transpose_a ? k : m, op.transpose_a ? m : k}, dtype, -9, 9);
    const Tensor b =
        random.tensor({b_count, op.transpose_b ? n : k, op.transpose_b ? k : n}, dtype, -9, 9);
    const Tensor bias = random.tensor({n}, dtype, -9, 9);
    const Doubles left = doubles(a), right = doubles(b), biases = doubles(bias);
    Doubles expected;
    for_each_index({a_count, b_count, m, n}, [&](const Shape& at) {
      const int64_t row = at[0] * m * k + (op.transpose_a ? at[2] : at[2] * k);
      const int64_t column = at[1] * k * n + (op.transpose_b ? at[3] * k : at[3]);
      double sum = biases[at[3]];
      for (int64_t i = 0; i < k; ++i) {
        sum +=
            left[row + (op.transpose_a ? i * m : i)] * right[column + (op.transpose_b ? i : i * n)];
      }
      expected.push_back(sum);
    });
    const Tensor got = run_graph({a, b, bias}, [&](const Values& in) -> Values {
      return {apply(op, {in[0], constant ? in[0].builder().constant(b) : in[1], in[2]})};
    })[0];
    EXPECT_TRUE(is_close(got, expected)) << to_string(a.shape()) << " x " << to_string(b.shape());
  }
}

TEST(MatMul, KeepsLongSumsAccurate) {
  constexpr int64_t depth = 100'000;
  Random random(4);
  for (const int64_t columns : {1, 8, 24, 35}) {
    const Tensor a = random.tensor({2, depth}, DType::float32, 0, 1);
    const Tensor b = random.tensor({depth, columns}, DType::float32, 0, 1);
    const Doubles left = doubles(a), right = doubles(b);
    Doubles expected(2 * columns);
    for (int64_t k = 0; k < depth; ++k) {
      for (int64_t i = 0; i < 2 * columns; ++i) {
        expected.data()[i] +=
            left.data()[i / columns * depth + k] * right.data()[k * columns + i % columns];
      }
    }
    const Tensor got = run_graph({a}, [&](const Values& in) -> Values {
      return {matmul(in[0], in[0].builder().constant(b))};
    })[0];
    EXPECT_TRUE(is_close(got, expected, 2e-6));
  }
}

TEST(MatMul, DropsTheAxisOfAVector) {
  const Tensor vector = Tensor::of<float>({2}, {1, 10});
  const Tensor matrix = Tensor::of<float>({2, 2}, {1, 2, 3, 4});
  const std::vector<Tensor> got = run_graph({vector, matrix}, [](const Values& in) -> Values {
    return {matmul(in[0], in[1]), matmul(in[1], in[0]), matmul(in[0], in[0])};
  });
  EXPECT_TRUE(same_bits(got[0], Tensor::of<float>({2}, {31, 42})));
  EXPECT_TRUE(same_bits(got[1], Tensor::of<float>({2}, {21, 43})));
  EXPECT_TRUE(same_bits(got[2], Tensor::of<float>({}, {101})));
}

TEST(Attention, MatchesTheNaiveLoop) {
  Random random(2);
  for (int trial = 0; trial < trials(16); ++trial) {
    const int64_t batch = random.integer(1, 2), queries = random.pick({1, 7, 50});
    const int64_t keys = random.pick({1, 9, 32, 70}), key_heads = random.integer(1, 2);
    const int64_t heads = key_heads * random.integer(1, 2), depth = random.pick({4, 32});
    const int64_t width = random.pick({5, 32});
    const Shape masked{random.chance() ? batch : 1, 1, random.chance() ? queries : 1, keys};
    const Tensor q = random.tensor({batch, queries, heads, depth});
    const Tensor k = random.tensor({batch, keys, key_heads, depth});
    const Tensor v = random.tensor({batch, keys, key_heads, width});
    const Tensor mask = random.tensor(masked, DType::float32, -8, 0);
    const bool has_mask = trial % 2 == 0;
    const Doubles query = doubles(q), key = doubles(k), value = doubles(v), added = doubles(mask);
    Doubles expected;
    for_each_index({batch, queries, heads}, [&](const Shape& at) {
      Doubles sum(width);
      double total = 0;
      for (int64_t j = 0; j < keys; ++j) {
        const int64_t source = (at[0] * keys + j) * key_heads + at[2] / (heads / key_heads);
        const double* own = query.data() + flat_index({batch, queries, heads}, at) * depth;
        double score = 0;
        for (int64_t d = 0; d < depth; ++d) score += 0.5 * own[d] * key[source * depth + d];
        if (has_mask)
          score += added[flat_index(masked, {at[0] % masked[0], 0, at[1] % masked[2], j})];
        total += std::exp(score);
        for (int64_t d = 0; d < width; ++d) sum[d] += std::exp(score) * value[source * width + d];
      }
      for (const double weighted : sum) expected.push_back(weighted / total);
    });
    const Tensor got = run_graph({q, k, v, mask}, [&](const Values& in) -> Values {
      return {apply(op::Attention{0.5F}, {in[0], in[1], in[2], has_mask ? in[3] : Value()})};
    })[0];
    EXPECT_TRUE(is_close(got, expected)) << "trial " << trial;
  }
}

// One direction of one sequence, step by step as Keras and ONNX define it.
struct NaiveCell {
  const RecurrentCell& cell;
  int64_t units;
  const double *weights, *recurrent_weights, *bias, *recurrent_bias, *peepholes, *projection;
  Doubles h, c;

  static Doubles affine(const Doubles& x, const double* matrix, const double* added,
                        int64_t columns) {
    Doubles y = added != nullptr ? Doubles(added, added + columns) : Doubles(columns);
    double* sums = y.data();
    for (const double factor : x) {
      for (int64_t j = 0; j < columns; ++j) sums[j] += factor * *matrix++;
    }
    return y;
  }
  double gate(double x) const {
    return cell.gate.kind == Function::sigmoid ? 1 / (1 + std::exp(-x))
                                               : std::clamp(0.2 * x + 0.5, 0.0, 1.0);
  }
  double candidate(double x) const {
    return cell.candidate.kind == Function::tanh ? std::tanh(x) : x / (1 + std::abs(x));
  }

  void step(const Doubles& input) {
    const int64_t columns = cell.gates() * units;
    const Doubles x = affine(input, weights, bias, columns);
    Doubles r = affine(h, recurrent_weights, recurrent_bias, columns), next(units);
    const auto sum = [&](int64_t index, int64_t u) {
      return x[index * units + u] + r[index * units + u];
    };
    if (cell.kind == RecurrentCell::gru) {
      for (int64_t u = 0; u < units; ++u) next[u] = gate(sum(1, u)) * h[u];
      const Doubles after_reset = affine(next, recurrent_weights, recurrent_bias, columns);
      for (int64_t u = 0; u < units; ++u) {
        double& term = r[2 * units + u];
        term = cell.reset_after ? gate(sum(1, u)) * term : after_reset[2 * units + u];
        next[u] = gate(sum(0, u)) * h[u] + (1 - gate(sum(0, u))) * candidate(sum(2, u));
      }
    }
    for (int64_t u = 0; cell.kind == RecurrentCell::simple && u < units; ++u)
      next[u] = candidate(sum(0, u));
    for (int64_t u = 0; cell.kind == RecurrentCell::lstm && u < units; ++u) {
      const auto peep = [&](int64_t i) {
        return peepholes != nullptr ? peepholes[i * units + u] * c[u] : 0;
      };
      c[u] = gate(sum(1, u) + peep(1)) * c[u] + gate(sum(0, u) + peep(0)) * candidate(sum(2, u));
      next[u] = gate(sum(3, u) + peep(2)) * std::tanh(c[u]);
    }
    h = projection != nullptr ? affine(next, projection, nullptr, std::ssize(h)) : next;
  }
};

TEST(Recurrent, MatchesTheNaiveLoop) {
  Random random(3);
  for (int trial = 0; trial < trials(45); ++trial) {
    op::Recurrent op{.direction = random.pick({op.forward, op.backward, op.both}),
                     .zero_masked = random.chance()};
    op.cell.kind = static_cast<RecurrentCell::Kind>(trial % 3);
    op.cell.reset_after = random.chance();
    if (random.chance(0.3)) op.cell.gate = {Function::hard_sigmoid, 0.2F, 0.5F};
    if (random.chance(0.3)) op.cell.candidate = {Function::softsign};
    const bool lstm = op.cell.kind == RecurrentCell::lstm, masked = random.chance(),
               seeded = random.chance();
    const bool peeps = lstm && random.chance(0.3), projects = lstm && random.chance(0.3);
    if (trial < 6)
      op.direction = op.backward;  // These are large enough for threads to share a step.
    const int64_t units = trial < 6 ? 200 : random.pick({1, 5, 16, 37}),
                  width = projects ? 9 : units;
    const int64_t batch = trial < 6 ? 1 + trial / 3 : random.pick({1, 3, 13, units < 9 ? 53 : 2});
    const int64_t steps = trial < 6 ? 7 : random.integer(1, 6), ways = op.directions(),
                  columns = op.cell.gates() * units;
    const auto small = [&](const Shape& shape) {
      const double bound = trial < 6 ? 0.1 : 0.3;
      return random.tensor(shape, DType::float32, -bound, bound);
    };
    const std::vector<Tensor> tensors = {
        random.tensor({batch, steps, 3}), random.tensor({ways, 3, columns}),
        small({ways, width, columns}),    small({ways, columns}),
        small({ways, columns}),           random.tensor({batch, steps}, DType::boolean),
        small({ways, batch, width}),      small({ways, batch, units}),
        small({ways, 3, units}),          small({ways, units, width})};
    std::vector<Doubles> t;
    for (const Tensor& tensor : tensors) t.push_back(doubles(tensor));

    Doubles sequence(batch * steps * ways * width), hidden, memory;
    for_each_index({ways, batch}, [&](const Shape& at) {
      const auto own = [&](size_t i) { return t[i].data() + at[0] * std::ssize(t[i]) / ways; };
      const auto state = [&](size_t i, int64_t n) {
        return seeded ? Doubles(own(i) + at[1] * n, own(i) + (at[1] + 1) * n) : Doubles(n);
      };
      NaiveCell cell{op.cell,
                     units,
                     own(1),
                     own(2),
                     own(3),
                     own(4),
                     peeps ? own(8) : nullptr,
                     projects ? own(9) : nullptr,
                     state(6, width),
                     state(7, units)};
      Doubles output(width);
      for (int64_t taken = 0; taken < steps; ++taken) {
        const bool backward = op.direction == op.backward || at[0] == 1;
        const int64_t place = at[1] * steps + (backward ? steps - 1 - taken : taken);
        if (!masked || t[5][place] != 0) {
          cell.step({t[0].begin() + 3 * place, t[0].begin() + 3 * place + 3});
          output = cell.h;
        } else if (op.zero_masked) {
          output.assign(width, 0);
        }
        std::copy(output.begin(), output.end(), sequence.begin() + (place * ways + at[0]) * width);
      }
      hidden.insert(hidden.end(), cell.h.begin(), cell.h.end());
      memory.insert(memory.end(), cell.c.begin(), cell.c.end());
    });

    const std::vector<Tensor> got = run_graph(tensors, [&](const Values& in) {
      const auto weight = [&](size_t i) {
        return trial % 5 == 4 ? in[i] : in[0].builder().constant(tensors[i]);
      };
      const auto given = [](bool wanted, Value value) { return wanted ? value : Value(); };
      return recurrent(op, {in[0], weight(1), weight(2), weight(3), weight(4), given(masked, in[5]),
                            given(seeded, in[6]), given(seeded && lstm, in[7]),
                            given(peeps, weight(8)), given(projects, weight(9))});
    });
    SCOPED_TRACE(trial);
    EXPECT_TRUE(is_close(got[0], sequence, 2e-5));
    EXPECT_TRUE(is_close(got[1], hidden, 2e-5));
    EXPECT_TRUE(!lstm || is_close(got[2], memory, 2e-5));
  }
}

}  // namespace
}  // namespace forerun::testing
