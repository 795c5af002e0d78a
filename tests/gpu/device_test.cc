// What a GPU does apart from arithmetic: sharing, threads, partitioning and errors.
#include <thread>

#include "backends/gl/api.h"
#include "forerun/devices.h"
#include "gpu/watched_device.h"
#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "runtime/gpus.h"

namespace forerun::testing {
namespace {

const LoadOptions on_gpu{.device = gpu_name()};

Graph two_layers() {
  return build_graph({{DType::float32, Shape{Shape::free, 8}}}, [](const Values& in) -> Values {
    const Value x = relu(matmul(in[0], weights(in[0], {8, 8})));
    return {relu(matmul(x, weights(x, {8, 8})))};
  });
}

TEST(GpuDevice, SharesWeightsAndKernels) {
  WatchedDevice device;
  const Graph graph = two_layers();
  device.run(graph, random_inputs({{2, 8}}));
  const gpu::Plan first = device.last_plan;
  device.run(graph, random_inputs({{3, 8}}));
  EXPECT_EQ(device.uploads, 2);
  ASSERT_EQ(first.steps.size(), 2U);
  EXPECT_EQ(first.steps[0].code, first.steps[1].code);
  EXPECT_EQ(first.steps[0].code, device.last_plan.steps[0].code);
}

TEST(GpuDevice, RunsFromManyThreads) {
  const Graph graph = two_layers();
  const LoadedGraph gpu(graph, on_gpu), cpu(graph, {});
  std::vector<std::jthread> threads;
  for (int seed = 0; seed < 4; ++seed) {
    threads.emplace_back([&, seed] {
      Random random(seed);
      for (int turn = 0; turn < 20; ++turn) {
        const Tensor x = random.tensor({random.integer(1, 3), 8});
        EXPECT_TRUE(is_close(gpu.run({x})[0], doubles(cpu.run({x})[0])));
      }
    });
  }
}

TEST(GpuDevice, LeavesTheHostsContextCurrent) {
  if (!gpu_name().starts_with("gl")) GTEST_SKIP() << "the device has no such context";
  const gl::Api& api = gl::Api::get();
  const Symbol<decltype(eglGetPlatformDisplay)> display_of{api, "eglGetPlatformDisplay"};
  const Symbol<decltype(eglGetCurrentContext)> current{api, "eglGetCurrentContext"};
  EGLDisplay display = display_of(EGL_PLATFORM_SURFACELESS_MESA, nullptr, nullptr);
  ASSERT_TRUE(api.initialize(display, nullptr, nullptr));
  constexpr EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_NONE};
  EGLContext own = api.create_context(display, EGL_NO_CONFIG_KHR, EGL_NO_CONTEXT, version);
  ASSERT_TRUE(api.make_current(display, EGL_NO_SURFACE, EGL_NO_SURFACE, own));
  GLuint buffer = 0;
  api.make_buffers(1, &buffer);
  api.bind_buffer(GL_COPY_WRITE_BUFFER, buffer);

  LoadedGraph(two_layers(), on_gpu).run(random_inputs({{1, 8}}));
  EXPECT_EQ(current(), own);
  GLint64 bound = 0;
  api.get_integer64(GL_COPY_WRITE_BUFFER_BINDING, &bound);
  EXPECT_EQ(bound, buffer);
  api.make_current(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
}

TEST(GpuDevice, LeavesToTheCpuWhatItCannotDo) {
  const std::vector<Tensor> inputs = random_inputs({{4, 6}});
  const Graph graph = build_graph_for(inputs, [](const Values& in) -> Values {
    return {sigmoid(apply(op::Accumulate{}, {relu(in[0])}))};
  });
  Profile profile;
  EXPECT_TRUE(is_close(LoadedGraph(graph, on_gpu).run(inputs, &profile)[0],
                       doubles(LoadedGraph(graph, {}).run(inputs)[0])));
  std::vector<bool> on_cpu;
  for (const StepTime& step : profile) on_cpu.push_back(step.device == "cpu");
  EXPECT_EQ(on_cpu, std::vector({false, true, false}));
}

TEST(GpuDevice, ChecksIndicesAndGoesOn) {
  const LoadedGraph graph(build_graph({{DType::int64, Shape{2}}},
                                      [](const Values& in) -> Values {
                                        return {gather(weights(in[0], {5, 4}), in[0])};
                                      }),
                          on_gpu);
  const auto look_up = [&](int64_t id) {
    return error_of([&] { graph.run({Tensor::of<int64_t>({2}, {0, id})}); });
  };
  EXPECT_EQ(look_up(5), "index 5 is out of range [-5, 4]");
  EXPECT_EQ(look_up((int64_t{1} << 32) + 1),
            "4294967297 is beyond the 32 bits that integers have on the GPU");
  EXPECT_EQ(look_up(-5), "no error");
}

TEST(GpuDevice, RefusesWhatIsTooLarge) {
  WatchedDevice device;
  device.limits.most_buffer_bytes = 1024;
  EXPECT_EQ(error_of([&] {
              device.run(two_layers(), random_inputs({{33, 8}}));
            }),
            "a tensor of 264 float32 elements is beyond the GPU's limit of 256");
  // OpenGL lets a driver put off allocating until a run, and NVIDIA's does.
  if (gpu_name().starts_with("cuda") ||
      device.limits.spare_registers != gpu::nvidia_spare_registers) {
    const std::byte byte{};
    EXPECT_NE(error_of([&] {
                device.upload({&byte, 1}, size_t{1} << 42);
              }).find("out of memory"),
              std::string::npos);
  }
  device.check(random_inputs({{4}}), [](const Values& in) -> Values { return {-in[0]}; });
}

TEST(GpuDevice, IsFoundByName) {
  for (const DeviceInfo& device : list_devices()) {
    if (device.name == "cpu") continue;
    const std::string error = error_of([&] { open_gpu(device.name); });
    EXPECT_EQ(error, device.available
                         ? "no error"
                         : "device " + device.name + " cannot be used: " + device.description);
  }
  EXPECT_TRUE(error_of([] { open_gpu("gl:99"); }).starts_with("device gl:99 cannot be used"));
  for (const char* name : {"", "tpu", "gl:", "gl:-1", "gl:1x", "GL"}) {
    EXPECT_TRUE(error_of([&] { open_gpu(name); }).starts_with("the device is")) << name;
  }
}

}  // namespace
}  // namespace forerun::testing
