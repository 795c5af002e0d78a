// NaN, infinities and empty tensors, through the layers that have kernels for many cases.

#include <cmath>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/spatial.h"
#include "graph/recurrent.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

constexpr int64_t side = 12, channels = 32;

Value positive(Value beside, const Shape& shape) {
  return beside.builder().constant(Random(1).tensor(shape, DType::float32, 0.01, 0.02));
}

Value convolve(Value x, int64_t taps, int64_t groups = 1) {
  const Value kernel = positive(x, {taps, taps, channels / groups, channels});
  return relu(apply(op::Conv{{.padding = op::Window::same}, groups}, {x, kernel}));
}

Value pool(Value x, op::Pool::Kind kind) {
  return apply(op::Pool{kind, {3, 3}, {.padding = op::Window::same}}, {x});
}

// Each keeps the shape of x, and each result depends on the element of x in its own place.
struct Case {
  const char* name;
  Value (*layer)(Value x);
  double from_infinity;  // NaN where it is not specified which value that is not finite comes out.
};

const Case cases[] = {
    {"pointwise", [](Value x) { return convolve(x, 1); }, INFINITY},
    {"window", [](Value x) { return convolve(x, 3); }, INFINITY},
    {"small groups", [](Value x) { return convolve(x, 3, channels / 2); }, INFINITY},
    {"depthwise", [](Value x) { return convolve(x, 3, channels); }, INFINITY},
    {"dense",
     [](Value x) {
       return clamp(matmul(x, positive(x, {channels, channels})), 0, 6);
     },
     6},
    {"max pool", [](Value x) { return pool(x, op::Pool::max); }, INFINITY},
    {"average pool", [](Value x) { return pool(x, op::Pool::average); }, INFINITY},
    {"softmax", [](Value x) { return softmax(x); }, NAN},
    {"layer norm", [](Value x) { return standardize(x, {-1}, 1e-5); }, NAN},
    {"attention", [](Value x) { return matmul(softmax(matmul(x, move_axis(x, 2, 3))), x); }, NAN},
    {"recurrent",
     [](Value x) {
       const Value weights = positive(x, {1, channels, channels});
       const op::Recurrent op{{RecurrentCell::simple}};
       return reshape(recurrent(op, {merge_axes(x, 1, 3), weights, weights})[0], shape_of(x));
     },
     1},
};

Tensor result_of(const Case& test, const Tensor& x) {
  return run_graph({x}, [&](const Values& in) { return Values{test.layer(in[0])}; })[0];
}

float result_in_place_of(const Case& test, float special) {
  Tensor x = Random(2).tensor({1, side, side, channels});
  const int64_t place = flat_index(x.shape(), {0, 5, 6, 7});
  x.values<float>()[place] = special;
  return result_of(test, x).values<float>()[place];
}

TEST(SpecialValues, NoLayerLosesANan) {
  if (test_options().device.starts_with("gl")) GTEST_SKIP() << "OpenGL ES need not have NaN";
  for (const Case& test : cases)
    EXPECT_TRUE(std::isnan(result_in_place_of(test, NAN))) << test.name;
}

TEST(SpecialValues, InfinityFollowsTheArithmetic) {
  if (test_options().device.starts_with("gl")) GTEST_SKIP() << "OpenGL ES need not have infinities";
  for (const Case& test : cases) {
    const float got = result_in_place_of(test, INFINITY);
    EXPECT_TRUE(std::isnan(test.from_infinity) ? !std::isfinite(got) : got == test.from_infinity)
        << test.name << " gives " << got;
  }
}

TEST(SpecialValues, AnEmptyBatchGivesAnEmptyBatch) {
  const Tensor x(DType::float32, {0, side, side, channels});
  for (const Case& test : cases) EXPECT_EQ(result_of(test, x).shape(), x.shape()) << test.name;
}

TEST(SpecialValues, AProductOverNothingIsItsBias) {
  const Tensor bias = Random(3).tensor({5});
  const Tensor got = run_graph({Tensor(DType::float32, {1, 0})}, [&](const Values& in) -> Values {
    return {matmul(in[0], positive(in[0], {0, 5}), in[0].builder().constant(bias))};
  })[0];
  EXPECT_TRUE(is_close(got, doubles(bias), 0));
}

}  // namespace
}  // namespace forerun::testing
