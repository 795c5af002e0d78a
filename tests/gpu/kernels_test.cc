// The generated kernels against the CPU's, where tests/ops does not reach: across nodes, in
// float16, within the least limits of OpenGL ES, and at sizes that need other tiles or several
// launches.
#include <cmath>
#include <set>

#include "backends/cuda/compiler.h"
#include "backends/gpu/language/block_weights.h"
#include "backends/gpu/language/resident_attention.h"
#include "backends/gpu/ops/tiling.h"
#include "gpu/watched_device.h"
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/spatial.h"
#include "graph/recurrent.h"

namespace forerun::testing {
namespace {

Value convolve(Value x, int64_t taps, int64_t outputs, int64_t stride = 1, int64_t groups = 1) {
  const op::Conv conv{{.strides = {stride, stride}, .padding = op::Window::same}, groups};
  return apply(
      conv, {x, weights(x, {taps, taps, x.extent(-1) / groups, outputs}), weights(x, {outputs})});
}

Value dense(Value x, int64_t outputs) {
  return matmul(x, weights(x, {x.extent(-1), outputs}), weights(x, {outputs}));
}

Value quantize(Value x, DType dtype, double scale) {
  Builder& builder = x.builder();
  return apply(op::Quantize{},
               {x, builder.scalar(DType::float32, scale), builder.scalar(dtype, 3)});
}

Values lstm(Value x, int64_t units) {
  return recurrent({}, {x, weights(x, {1, x.extent(-1), 4 * units}),
                        weights(x, {1, units, 4 * units}), weights(x, {1, 4 * units})});
}

struct Case {
  const char* name;
  std::vector<Shape> shapes;
  Build build;
  size_t most_steps;
};

const Case cases[] = {
    {"a chain and a concatenation end the convolutions' kernels",
     {{2, 5, 6, 4}, {2, 5, 6, 1}},
     [](const Values& in) -> Values {
       const Value gated = sigmoid(convolve(in[0], 3, 8)) * in[1] + 1;
       return {relu(concat({gated, convolve(in[0], 3, 4, 1, 4)}, -1))};
     },
     3},
    {"products of one tensor are one",
     {{2, 5, 6}},
     [](const Values& in) -> Values {
       return {dense(in[0], 8) * dense(in[0], 8) - slice(dense(in[0], 12), -1, 2, 10)};
     },
     2},
    {"squeeze and excitation",
     {{3, 6, 6, 8}},
     [](const Values& in) -> Values {
       const Value scale = sigmoid(dense(reduce(Reduction::mean, in[0], {1, 2}, true), 8));
       return {convolve(in[0] * scale, 1, 8) + in[0]};
     },
     3},
    {"odd extents through views",
     {{1, 3, 7, 5}},
     [](const Values& in) -> Values {
       const Value x = pad(to_channels_last(in[0]), {0, 1, 2, 0}, {0, 2, 0, 0}, op::Pad::reflect);
       const Value y = apply(op::Pool{op::Pool::max, {2, 2}}, {convolve(x, 3, 5, 2)});
       return {softmax(reverse(to_channels_first(y), 2), 1), y};
     },
     5},
    {"an encoder layer",
     {{2, 6, 16}, {2, 1, 1, 6}},
     [](const Values& in) -> Values {
       const Value heads = reshape(dense(in[0], 16), {2, 6, 2, 8});
       const Value mask = select(less(in[1], 0.5), in[1], -1e9);
       const Value mixed =
           reshape(apply(op::Attention{0.35F}, {heads, heads, heads, mask}), {2, 6, 16});
       return {apply(op::LayerNorm{},
                     {map(Function::gelu, dense(mixed, 16)) + in[0], weights(mixed, {16})})};
     },
     6},
    {"upsampling",
     {{1, 3, 4, 8}},
     [](const Values& in) -> Values {
       const Value x =
           apply(op::ConvTranspose{{.strides = {2, 2}}}, {in[0], weights(in[0], {3, 3, 8, 4})});
       return {apply(op::Resize{op::Resize::linear}, {x, x.builder().integers({10, 12})})};
     },
     3},
    {"a long chain of many operands", std::vector<Shape>(20, {3, 5}),
     [](const Values& in) -> Values {
       Value x = in[0];
       for (const Value other : in) x = select(less(x, 2), map(Function::tanh, x) + other, x);
       return {x};
     },
     20},
};

TEST(GpuKernels, SpliceAcrossNodes) {
  for (const Case& each : cases) {
    SCOPED_TRACE(each.name);
    WatchedDevice device;
    device.check(random_inputs(each.shapes), each.build);
    EXPECT_LE(device.last_plan.steps.size(), each.most_steps);
  }
}

TEST(GpuKernels, StoreInHalf) {
  for (const Case& each : cases) {
    SCOPED_TRACE(each.name);
    WatchedDevice device(Precision::half);
    device.check(random_inputs(each.shapes), each.build, 5e-3);
  }
}

TEST(GpuKernels, KeepToLowLimits) {
  for (const Case& each : cases) {
    SCOPED_TRACE(each.name);
    WatchedDevice device;
    device.limits.most_threads = 128;
    device.limits.shared_bytes = 16384;
    device.limits.most_bindings = 8;
    device.check(random_inputs(each.shapes), each.build);
    for (const gpu::Step& step : device.last_plan.steps) {
      EXPECT_LE(step.threads, 128);
      EXPECT_LE(step.bindings.size(), 8U);
    }
  }
}

#ifdef FORERUN_HAS_CUDA
void expect_cuda_compiles(const gpu::Plan& plan) {
  std::vector<std::string> sources;
  for (const gpu::Step& step : plan.steps) sources.push_back(cuda::kernel_source(step));
  const std::vector<std::string> cubins = cuda::compile(sources, 90);
  for (const std::string& cubin : cubins) EXPECT_TRUE(cubin.starts_with("\177ELF"));
  EXPECT_EQ(cuda::compile(sources, 90), cubins);  // From the disk.
}

TEST(GpuKernels, CompileAsCuda) {
  WatchedDevice device(Precision::half);
  const std::vector<Tensor> inputs = random_inputs({{1, 4, 4, 4}});
  device.run(build_graph_for(
                 inputs,
                 [](const Values& in) -> Values {
                   const Value x = softmax(lstm(reshape(convolve(in[0], 3, 4), {1, 16, 4}), 3)[0]);
                   return {gather(x, cast(quantize(x, DType::int8, 1), DType::int64), 1)};
                 }),
             inputs);
  expect_cuda_compiles(device.last_plan);
}

TEST(GpuKernels, CompileADecodersAsCuda) {
  using A = op::CachedAttention;
  WatchedDevice device;
  const auto cache = std::make_shared<gpu::Buffer>(gpu::Buffer{DType::float16, 8 * 32});
  cache->memory = device.upload({}, cache->bytes());
  const gpu::ResidentAttention attention{
      {.softcap = 3, .selects = true}, true, 0, 32, 0, 32, cache};
  const gpu::BlockWeights blocks{4, 16, Tensor::zeros(DType::uint8, {16, 8}),
                                 Tensor::zeros(DType::float32, {16, 1}),
                                 Tensor::of<float>({}, {8})};
  const std::vector<Tensor> inputs = random_inputs({{1, 1, 1, 16}, {9, 16}});
  const auto build = [&](const Values& in) -> Values {
    Builder& builder = in[0].builder();
    const auto dense = [&](Value x) {
      return apply(op::MatMul{.transpose_b = true}, {x, builder.add(blocks, {})[0]});
    };
    Values operands(A::positions);
    operands[A::query] = operands[A::key] = operands[A::value] = dense(in[0]);
    operands[gpu::ResidentAttention::counts] =
        builder.constant(Tensor::of<int32_t>({1, 4}, {0, 1, 1, 1}));
    operands[A::cosines] = operands[A::sines] = weights(in[0], {8, 8});
    return {builder.add(attention, operands)[0], dense(in[1])};
  };
  device.run(build_graph_for(inputs, build), inputs);
  expect_cuda_compiles(device.last_plan);
}
#endif

// The number of cores steers the choice, so that products of modest size reach every tile.
TEST(GpuKernels, MultiplyWithEveryTile) {
  WatchedDevice device;
  device.limits.shared_bytes = std::min<int64_t>(device.limits.shared_bytes, 32768);
  std::set<const gpu::Tile*> seen;
  for (const int64_t depth : {12, 44, 300, 1500}) {
    for (const int64_t rows : {3, 15, 31, 61, 125, 253}) {
      for (const int64_t columns : {12, 28, 60, 124}) {
        for (const int cores : {1, 2, 4, 16}) {
          device.limits.cores = cores;
          if (!seen.insert(gpu::choose_tiling({{}, rows, depth, columns}, device.limits).tile)
                   .second)
            continue;
          SCOPED_TRACE(fmt::format("{} x {} x {} on {} cores", rows, depth, columns, cores));
          device.check(
              random_inputs({{rows, depth}, {depth, columns}, {rows, columns}}),
              [](const Values& in) -> Values { return {relu(matmul(in[0], in[1]) + in[2])}; });
        }
      }
    }
  }
  EXPECT_EQ(seen.size(), gpu::tiles().size());
}

TEST(GpuKernels, AttendInBlocks) {
  WatchedDevice device;
  for (const int cores : {1, 12, 1000}) {
    device.limits.cores = cores;
    device.check(random_inputs({{2, 70, 4, 12}, {2, 150, 2, 12}, {2, 150, 2, 20}, {2, 1, 70, 150}}),
                 [](const Values& in) -> Values {
                   const Value mask = select(less(in[3], 0.5), in[3] * 9, -INFINITY);
                   return {apply(op::Attention{2}, {in[0], in[1], in[2], mask})};
                 });
    EXPECT_EQ(device.last_plan.steps.back().groups, 8 * (cores == 1 ? 2 : cores == 12 ? 3 : 5));
  }
}

// Each of these would pass llvmpipe's limit on loops, or the limit on groups, in one launch.
TEST(GpuKernels, SplitLongLoops) {
  WatchedDevice device;
  device.check(
      random_inputs({{2, 100'000}}), [](const Values& in) -> Values { return {dense(in[0], 3)}; },
      1e-4);
  device.check(random_inputs({{1, 2000, 4}}), [](const Values& in) { return lstm(in[0], 16); });
  device.check(
      random_inputs({{2901, 1}, {2901}}),
      [](const Values& in) -> Values {
        const Value x = map(Function::sqrt, in[0] * in[1] + 1);
        return {reduce_all(Reduction::mean, x), pick(x, 0, -1)};
      },
      2e-6);
}

// Products large enough for a vendor's library, where the device has one.
TEST(GpuKernels, MultiplyLargeMatrices) {
  if (!gpu_name().starts_with("cuda")) GTEST_SKIP() << "the device has no library";
  for (const Precision precision : {Precision::f32, Precision::half}) {
    WatchedDevice device(precision);
    device.check(
        random_inputs({{8, 33, 31, 128}}),
        [](const Values& in) -> Values {
          const Value x = relu(convolve(relu(convolve(in[0], 3, 128)), 3, 128) + in[0]);
          const Value wide = map(Function::gelu, dense(clamp(convolve(x, 3, 256, 2), 0, 1), 2048));
          return {wide, relu(dense(dense(wide, 512), 2048) + wide)};
        },
        precision == Precision::half ? 5e-3 : 2e-5);
    const auto& steps = device.last_plan.steps;
    EXPECT_TRUE(std::any_of(steps.begin(), steps.end(),
                            [](const gpu::Step& step) { return step.routine; }));
  }
}

}  // namespace
}  // namespace forerun::testing
