// Weights that are scaled and transposed while they are packed.
#include <cstring>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/bitcast.h"
#include "support/naive_convolution.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

// A constant as the ONNX importer gives one that lies at an odd address.
Value misaligned(Builder& builder, const Tensor& floats) {
  Shape shape = floats.shape();
  shape.push_back(sizeof(float));
  Tensor bytes = Tensor(DType::uint8, {shape.count() + 1}).view(shape, 1);
  std::memcpy(bytes.data(), floats.data(), floats.byte_count());
  return apply(op::Bitcast{DType::float32}, {builder.constant(bytes)});
}

// All are too large to be folded as they are built. The first two take Winograd's method, and the
// others end in narrow panels or take several bands of rows.
TEST(Packing, AppliesAScaleAndATranspose) {
  const ConvolutionProblem problems[] = {
      {{1, 18, 18, 40}, {3, 3, 40, 70}},  {{1, 8, 8, 64}, {3, 3, 64, 64}},
      {{1, 4, 4, 600}, {1, 1, 600, 7}},   {{1, 4, 4, 700}, {1, 1, 700, 88}},
      {{1, 4, 4, 1400}, {1, 1, 1400, 3}}, {{1, 6, 6, 9}, {5, 5, 9, 24}}};
  Random random(1);
  for (ConvolutionProblem p : problems) {
    p.window = {
        .strides = {1, 1}, .dilations = {1, 1}, .pads_before = {0, 0}, .pads_after = {0, 0}};
    const Tensor x = random.tensor(p.x), weights = random.tensor(p.weights);
    const Tensor scales = random.tensor({p.weights.back()});
    const std::vector<double> factors = doubles(scales);
    std::vector<double> expected = convolve(p, x, weights);
    for (size_t at = 0; at < expected.size(); ++at) expected[at] *= factors[at % factors.size()];

    for (const bool outputs_first : {false, true}) {
      const Tensor got = run_graph({x}, [&](const Values& in) {
        Builder& builder = in[0].builder();
        Value kernel = builder.constant(weights);
        if (outputs_first) {
          kernel = move_axis(misaligned(builder, move_axis(kernel, -1, 0).tensor()), 0, -1);
        }
        return Values{apply(op::Conv{p.window}, {in[0], kernel}) * builder.constant(scales)};
      })[0];
      EXPECT_TRUE(is_close(got, expected, 2e-5)) << to_string(p.weights) << outputs_first;
    }
  }
}

}  // namespace
}  // namespace forerun::testing
