// The ops that read, write or find elements by index, against naive loops.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

std::vector<Tensor> run_op(const Op& op, const std::vector<Tensor>& inputs) {
  return run_graph(inputs, [&](const Values& in) { return in[0].builder().add(op, in); });
}

Tensor random_indices(Random& random, const Shape& shape, int64_t extent) {
  const auto limit = static_cast<double>(extent);
  return random.tensor(shape, random.pick({DType::int32, DType::int64}), -limit, limit - 1);
}

int64_t from_front(double index, int64_t extent) {
  return static_cast<int64_t>(index) + (index < 0 ? extent : 0);
}

TEST(Indexing, Gather) {
  Random random(1);
  for (int round = 0; round < trials(40); ++round) {
    const int64_t batch = random.integer(1, 3), outer = random.integer(1, 4);
    const int64_t extent = random.integer(1, 9), count = random.pick({1, 2, 7});
    const int64_t inner = round == 0 ? 9000 : random.pick({1, 3, 5, 8, 20, 70});
    const bool batched = random.chance();
    const Tensor x = random.tensor({batch, outer, extent, inner},
                                   random.pick({DType::uint8, DType::float32}), 0, 250);
    const Tensor indices =
        random_indices(random, batched ? Shape{batch, count} : Shape{count}, extent);
    const std::vector<double> values = doubles(x), chosen = doubles(indices);
    std::vector<double> expected;
    for_each_index({batch, outer, count, inner}, [&](Shape at) {
      at[2] = from_front(chosen[(batched ? at[0] * count : 0) + at[2]], extent);
      expected.push_back(values[flat_index(x.shape(), at)]);
    });
    const op::Gather op{.axis = -2, .batch_axes = batched ? 1 : 0};
    EXPECT_TRUE(is_close(run_op(op, {x, indices})[0], expected, 0));
    const Build with_constant = [&](const Values& in) {
      return Values{apply(op, {in[0], in[0].builder().constant(indices)})};
    };
    EXPECT_TRUE(is_close(run_graph({x}, with_constant)[0], expected, 0));
  }
}

TEST(Indexing, AnIndexOutOfRangeIsNamed) {
  const Tensor x = Tensor::zeros(DType::float32, {4});
  const auto error = [&](const Op& op, int64_t index) {
    return error_of([&] { run_op(op, {x, Tensor::of<int64_t>({1}, {index})}); });
  };
  EXPECT_EQ(error(op::Gather{}, 4), "index 4 is out of range [-4, 3]");
  EXPECT_EQ(error(op::Gather{.allow_negative = false}, -1), "index -1 is out of range [0, 3]");
  EXPECT_EQ(error(op::GatherNd{}, -5), "index -5 is out of range [-4, 3]");
  EXPECT_EQ(error(op::GatherElements{}, INT64_MIN),
            test_options().device == "cpu"
                ? "index -9223372036854775808 is out of range [-4, 3]"
                : "-9223372036854775808 is beyond the 32 bits that integers have on the GPU");
}

// Checks a gather and the scatters that use the same `places` of x.
template <class Scatter>
void expect_places(Random& random, const Op& gather, Scatter scatter, const Tensor& x,
                   const Tensor& indices, const Ints& places) {
  const std::vector<double> values = doubles(x);
  std::vector<double> read;
  for (const int64_t place : places) read.push_back(values[place]);
  const Tensor got = run_op(gather, {x, indices})[0];
  EXPECT_TRUE(is_close(got, read, 0));

  const Tensor updates = random.tensor(got.shape(), x.dtype(), -3, 3);
  const std::vector<double> changes = doubles(updates);
  for (const Function::Kind combine : {Function::identity, Function::add, Function::multiply,
                                       Function::minimum, Function::maximum}) {
    std::vector<double> expected = values;
    for (size_t at = 0; at < places.size(); ++at) {
      double& old = expected[places[at]];
      old = combine == Function::identity   ? changes[at]
            : combine == Function::add      ? old + changes[at]
            : combine == Function::multiply ? old * changes[at]
            : combine == Function::minimum  ? std::min(old, changes[at])
                                            : std::max(old, changes[at]);
    }
    scatter.combine = combine;
    EXPECT_TRUE(is_close(run_op(scatter, {x, indices, updates})[0], expected, 1e-6));
  }
}

TEST(Indexing, ByCoordinatesAndByElements) {
  Random random(2);
  for (int round = 0; round < 6; ++round) {
    const Shape shape{4, 4, 4};  // With one coordinate, a run is long enough for vectors.
    const Tensor x = random.tensor(shape, random.pick({DType::int32, DType::float32}), -9, 9);
    const int depth = 1 + round % 3, axis = round % 3;
    const Tensor rows = random_indices(random, {7, depth}, 4);
    Ints places;
    for_each_index({7, shape.count(depth, 3)}, [&](const Shape& at) {
      Shape start{0, 0, 0};
      for (int i = 0; i < depth; ++i) start[i] = from_front(doubles(rows)[at[0] * depth + i], 4);
      places.push_back(flat_index(shape, start) + at[1]);
    });
    expect_places(random, op::GatherNd{}, op::ScatterNd{}, x, rows, places);

    const Tensor elements = random_indices(random, {3, 2, 4}, 4);
    places.clear();
    for_each_index(elements.shape(), [&](Shape at) {
      at[axis] = from_front(doubles(elements)[places.size()], 4);
      places.push_back(flat_index(shape, at));
    });
    expect_places(random, op::GatherElements{axis}, op::ScatterElements{axis}, x, elements, places);
  }
}

TEST(Indexing, ThreadsDivideElementsOfEverySize) {
  Random random(6);
  const Tensor indices = random_indices(random, {7, 90, 19}, 5);
  const std::vector<double> chosen = doubles(indices);
  for (const DType dtype : {DType::int8, DType::float16, DType::float32, DType::int64}) {
    const Tensor x = random.tensor({7, 5, 20}, dtype, -99, 99);
    const std::vector<double> values = doubles(x);
    std::vector<double> expected;
    for_each_index(indices.shape(), [&](Shape at) {
      at[1] = from_front(chosen[expected.size()], 5);
      expected.push_back(values[flat_index(x.shape(), at)]);
    });
    EXPECT_TRUE(is_close(run_op(op::GatherElements{1}, {x, indices})[0], expected, 0));
  }
}

// The indices of `count` values, best first and equal ones in order.
Ints ranked(int64_t count, const std::function<double(int64_t)>& merit) {
  Ints order(count);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](auto a, auto b) { return merit(a) > merit(b); });
  return order;
}

TEST(Indexing, TopK) {
  Random random(3);
  for (int round = 0; round < trials(60); ++round) {
    const int64_t extent = random.pick({1, 7, 40, 700}), inner = random.pick({1, 1, 3});
    const int64_t k = std::min(extent, random.pick<int64_t>({1, 5, 30, 700}));
    const bool largest = random.chance();
    const DType dtype = random.pick({DType::float32, DType::float32, DType::int8, DType::int64});
    Tensor x = random.tensor({2, extent, inner}, dtype, -20, 20);
    if (dtype == DType::float32) x.values<float>()[random.integer(0, extent - 1)] = NAN;
    const std::vector<double> values = doubles(x);
    std::vector<double> best(2 * k * inner), indices = best;
    for_each_index({2, inner}, [&](const Shape& line) {
      const auto value = [&](int64_t at) {
        return values[(line[0] * extent + at) * inner + line[1]];
      };
      const Ints order = ranked(extent, [&](int64_t at) {
        return (largest ? 1 : -1) * (std::isnan(value(at)) ? 100 : value(at));
      });
      for (int64_t place = 0; place < k; ++place) {
        best[(line[0] * k + place) * inner + line[1]] = value(order[place]);
        indices[(line[0] * k + place) * inner + line[1]] = static_cast<double>(order[place]);
      }
    });
    const std::vector<Tensor> got = run_op(op::TopK{1, largest}, {x, integer_tensor(Ints{k})});
    EXPECT_TRUE(is_close(got[0], best, 0));
    EXPECT_TRUE(is_close(got[1], indices, 0));
  }
}

TEST(Indexing, NonZero) {
  Random random(4);
  for (const Shape& shape : {Shape{9}, Shape{3, 1, 20}, Shape{0, 2}}) {
    const Tensor x = random.tensor(shape, DType::boolean, 0, 1);
    std::vector<double> expected;
    for_each_index(shape, [&](const Shape& at) {
      if (x.values<bool>()[flat_index(shape, at)])
        expected.insert(expected.end(), at.begin(), at.end());
    });
    const Build find = [](const Values& in) { return Values{nonzero(in[0])}; };
    EXPECT_TRUE(is_close(run_graph({x}, find)[0], expected, 0));
  }
}

double overlap(const double* a, const double* b) {
  double shared = 1, area_a = 1, area_b = 1;
  for (int side = 0; side < 2; ++side) {
    const auto [low_a, high_a] = std::minmax(a[side], a[side + 2]);
    const auto [low_b, high_b] = std::minmax(b[side], b[side + 2]);
    shared *= std::max(0.0, std::min(high_a, high_b) - std::max(low_a, low_b));
    area_a *= high_a - low_a;
    area_b *= high_b - low_b;
  }
  return shared / (area_a + area_b - shared);
}

TEST(Indexing, NonMaxSuppression) {
  Random random(5);
  for (int round = 0; round < 12; ++round) {
    const int64_t count = random.pick({5, 150}), most = random.pick({3, 20, 1000});
    const int64_t candidates = random.pick({40, 1000});
    const double limit = random.pick({0.05, 0.5}), floor = random.pick({-2.0, 0.5});
    const Tensor boxes = random.tensor({2, count, 4}), scores = random.tensor({2, 3, count});
    const std::vector<double> corners = doubles(boxes), merits = doubles(scores);
    std::vector<double> expected;
    for_each_index({2, 3}, [&](const Shape& line) {
      const auto merit = [&](int64_t box) { return merits[(line[0] * 3 + line[1]) * count + box]; };
      const auto corner = [&](int64_t box) { return &corners[(line[0] * count + box) * 4]; };
      Ints order = ranked(count, merit), kept;
      order.resize(std::min(count, candidates));
      for (const int64_t box : order) {
        const auto hides = [&](int64_t other) {
          return overlap(corner(box), corner(other)) > limit;
        };
        if (merit(box) > floor && std::ssize(kept) < most &&
            std::none_of(kept.begin(), kept.end(), hides)) {
          kept.push_back(box);
          for (const int64_t number : {line[0], line[1], box}) {
            expected.push_back(static_cast<double>(number));
          }
        }
      }
    });
    const std::vector<Tensor> got =
        run_op(op::NonMaxSuppression{candidates},
               {boxes, scores, scalar_tensor(DType::float32, limit),
                scalar_tensor(DType::float32, floor), integer_tensor(Ints{most})});
    EXPECT_EQ(3 * to_integer(got[1]), std::ssize(expected));
    expected.resize(got[0].count());
    EXPECT_TRUE(is_close(got[0], expected, 0));
  }
}

}  // namespace
}  // namespace forerun::testing
