// The Fourier transform, the sum of overlapping windows and ROIAlign, against their definitions.

#include <cmath>
#include <complex>
#include <numbers>

#include "graph/arithmetic.h"
#include "graph/ops/fourier.h"
#include "graph/ops/regions.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

// No GPU has these ops.
std::vector<Tensor> run_on_cpu(const Op& op, const std::vector<Tensor>& inputs) {
  Types types;
  for (const Tensor& input : inputs) types.push_back(Type::of(input));
  const auto build = [&](const Values& in) { return in[0].builder().add(op, in); };
  if (test_options().device == "cpu") return run_graph(inputs, build);
  return LoadedGraph(build_graph(types, build), {}).run(inputs);
}

void check_fourier(Random& random, int64_t signals, int64_t length, DType dtype) {
  const int64_t samples = std::max<int64_t>(length + random.pick({0, 0, -3, 2}), 1);
  const int64_t bins = random.pick({length, length / 2 + 1});
  std::vector<Tensor> parts{random.tensor({signals, samples}, dtype)};
  if (random.chance()) parts.push_back(random.tensor({signals, samples}, dtype));
  const std::vector<Tensor> got = run_on_cpu(op::Fourier{length, bins}, parts);

  const std::vector<double> re = doubles(parts[0]), im = doubles(parts.back());
  std::vector<std::complex<double>> roots;
  for (int64_t k = 0; k < length; ++k) {
    roots.push_back(std::polar(
        1.0, -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(length)));
  }
  const std::vector<double> got_re = doubles(got[0]), got_im = doubles(got[1]);
  double error = 0;
  for (int64_t term = 0; term < signals * bins; term += 1 + length / 50) {
    std::complex<double> sum;
    for (int64_t n = 0, at = term / bins * samples; n < std::min(samples, length); ++n, ++at) {
      sum +=
          std::complex(re[at], parts.size() > 1 ? im[at] : 0) * roots[n * (term % bins) % length];
    }
    error = std::max(error, std::abs(sum - std::complex(got_re[term], got_im[term])));
  }
  EXPECT_LT(error / std::sqrt(length), dtype == DType::float32 ? 2e-6 : 1e-13)
      << signals << " of " << length;
  if (parts.size() == 1) {
    EXPECT_TRUE(got_im[0] == 0 && !std::signbit(got_im[0]));
  }
}

TEST(Fourier, MatchesTheSumAtAnyLength) {
  Random random(1);
  for (const int64_t length : {1, 2, 3, 4, 5, 7, 8, 11, 20, 26, 49, 64, 97, 210, 400, 1009}) {
    for (const DType dtype : {DType::float32, DType::float64}) {
      for (const int64_t signals : {1, 19}) check_fourier(random, signals, length, dtype);
    }
  }
  for (const int64_t length : {16384, 10007}) check_fourier(random, 1, length, DType::float32);
}

TEST(Fourier, HasThePhaseOfAtan2AsPyTorchExportsIt) {
  const Tensor x = from_doubles(DType::float32, {2, 4}, {-1, -1, -1, -1, 0, 1, 0, 0});
  const Graph graph = build_graph({Type::of(x)}, [](const Values& in) -> Values {
    const Values terms = in[0].builder().add(op::Fourier{4, 3}, in);
    const Value angle = map(Function::atan, terms[1] / terms[0]);
    const Value turned =
        select(greater(terms[1], 0), angle + std::numbers::pi, angle - std::numbers::pi);
    return {select(less(terms[0], 0), turned, angle)};
  });
  constexpr double pi = std::numbers::pi;
  EXPECT_TRUE(is_close(LoadedGraph(graph).run({x})[0], {pi, 0, 0, 0, -pi / 2, pi}));
}

TEST(OverlapAdd, AddsEachTapToItsPlace) {
  Random random(2);
  for (int trial = 0; trial < 60; ++trial) {
    const auto pair = [&](int low, int high) {
      return Ints{random.integer(low, high), random.integer(low, high)};
    };
    const op::OverlapAdd op{pair(5, 40),
                            pair(1, 3),
                            {pair(1, 2), pair(1, 2), op::Window::listed, pair(0, 2), pair(0, 2)}};
    const WindowAxis down = op.geometry()[1], across = op.geometry()[2];
    const Tensor x = random.tensor({2, 3, down.taps * across.taps, down.output * across.output},
                                   random.pick({DType::float32, DType::int32}), -9, 9);
    const std::vector<double> terms = doubles(x);
    std::vector<double> expected(6 * down.input * across.input);
    size_t next = 0;
    for_each_index({6, down.taps, across.taps, down.output, across.output}, [&](const Shape& i) {
      const int64_t row = i[3] * down.stride + i[1] * down.dilation - down.pad_before;
      const int64_t column = i[4] * across.stride + i[2] * across.dilation - across.pad_before;
      if (row >= 0 && row < down.input && column >= 0 && column < across.input) {
        expected[(i[0] * down.input + row) * across.input + column] += terms[next];
      }
      ++next;
    });
    EXPECT_TRUE(is_close(run_on_cpu(op, {x})[0], expected));
  }
}

// Linear samples of a plane lie on it, so a bin's mean is the plane's height at its centre.
TEST(AlignRegions, AveragesAPlaneToItsCentre) {
  const Shape shape{2, 12, 15, 19};
  const auto plane = [](int64_t image, double y, double x, int64_t channel) {
    return static_cast<double>(100 * image) + 3 * y - 2 * x + static_cast<double>(channel);
  };
  std::vector<double> pixels, expected;
  for_each_index(shape, [&](const Shape& i) {
    pixels.push_back(plane(i[0], static_cast<double>(i[1]), static_cast<double>(i[2]), i[3]));
  });
  const std::vector<double> boxes{1.5, 0.25, 13, 9, 4, 4, 5, 4.5};
  for_each_index({2, 2, 3, 19}, [&](const Shape& i) {
    const double* box = &boxes[4 * i[0]];
    expected.push_back(
        plane(1 - i[0], std::lerp(box[1], box[3], (static_cast<double>(i[1]) + 0.5) / 2),
              std::lerp(box[0], box[2], (static_cast<double>(i[2]) + 0.5) / 3), i[3]));
  });
  for (const DType dtype : {DType::float32, DType::float64}) {
    for (const int64_t samples : {0, 2}) {
      const Tensor got =
          run_on_cpu(op::AlignRegions{{2, 3, samples}},
                     {from_doubles(dtype, shape, pixels), from_doubles(dtype, {2, 4}, boxes),
                      from_doubles(DType::int64, {2}, {1, 0})})[0];
      EXPECT_TRUE(is_close(got, expected));
    }
  }
}

TEST(AlignRegions, TakesAHugeRegionQuicklyAndRefusesAMissingImage) {
  const auto align = [](double image) {
    return run_on_cpu(op::AlignRegions{{1, 1}},
                      {from_doubles(DType::float64, {1, 1, 1, 1}, {4e18}),
                       from_doubles(DType::float64, {1, 4}, {-1e9, -1e9, 1e9, 1e9}),
                       from_doubles(DType::int64, {1}, {image})})[0];
  };
  EXPECT_TRUE(is_close(align(0), {4}));  // Two samples along each axis reach the pixel.
  EXPECT_THROW(align(1), Error);
}

}  // namespace
}  // namespace forerun::testing
