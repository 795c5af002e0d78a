// Stopping a run, state, names, seeds and forks, through the public Model on small IR files.

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <thread>

#include "forerun/forerun.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::IsSubstring;

// total += Hook(x), for x of shape [1, 2]. The output has two names.
constexpr std::string_view adder = R"(<net name="adder" version="11"><layers>
<layer id="0" name="x" type="Parameter" version="opset1"><data shape="1,2" element_type="f32"/>
  <output><port id="0" precision="FP32" names="x,value"><dim>1</dim><dim>2</dim></port></output></layer>
<layer id="1" name="hook" type="Hook" version="extension">
  <input><port id="0"><dim>1</dim><dim>2</dim></port></input>
  <output><port id="1" precision="FP32"><dim>1</dim><dim>2</dim></port></output></layer>
<layer id="2" name="read" type="ReadValue" version="opset6">
  <data variable_id="total" variable_type="f32" variable_shape="1,2"/>
  <output><port id="0" precision="FP32"><dim>1</dim><dim>2</dim></port></output></layer>
<layer id="3" name="add" type="Add" version="opset1"><input><port id="0"/><port id="1"/></input>
  <output><port id="2" precision="FP32" names="sum,so_far"><dim>1</dim><dim>2</dim></port></output></layer>
<layer id="4" name="keep" type="Assign" version="opset6"><data variable_id="total"/>
  <input><port id="0"/></input></layer>
<layer id="5" name="result" type="Result" version="opset1"><input><port id="0"/></input></layer>
</layers><edges>
<edge from-layer="0" from-port="0" to-layer="1" to-port="0"/>
<edge from-layer="1" from-port="1" to-layer="3" to-port="0"/>
<edge from-layer="2" from-port="0" to-layer="3" to-port="1"/>
<edge from-layer="3" from-port="2" to-layer="4" to-port="0"/>
<edge from-layer="3" from-port="2" to-layer="5" to-port="0"/>
</edges></net>)";

LoadOptions with_hook(const std::function<void()>& hook) {
  const auto make = [hook](const CustomLayer& layer) {
    return CustomKernel{layer.inputs, [hook](std::span<const Tensor> in) {
                          hook();
                          return std::vector{in[0]};
                        }};
  };
  return {.operators = {std::make_shared<CustomOperator>(CustomOperator{"Hook", make})}};
}

Model load_adder(const std::function<void()>& hook = [] {}) {
  return Model::load(std::as_bytes(std::span(adder)), with_hook(hook));
}

Tensor pair(float a, float b) { return Tensor::of<float>({1, 2}, {a, b}); }

Tensor add(const Model& model, const RunOptions& options = {}) {
  return model.run({{"x", pair(1, 2)}}, options)[0];
}

std::optional<Error::Kind> failure_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.kind();
  }
  return {};
}

// The status of a child that runs `action`, which has some seconds to end.
int status_in_child(const std::function<bool()>& action) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(action() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST(RunOptions, StopARunBetweenItsStepsAndKeepTheState) {
  std::stop_source source;
  const Model model = load_adder([&] { source.request_stop(); });
  EXPECT_EQ(failure_of([&] { add(model, {.stop = source.get_token()}); }), Error::Kind::cancelled);
  EXPECT_TRUE(same_bits(add(model), pair(1, 2)));
}

TEST(RunOptions, EndARunAtItsDeadline) {
  const auto deadline = std::chrono::steady_clock::now() + 20ms;
  const Model model = load_adder([&] { std::this_thread::sleep_until(deadline); });
  EXPECT_EQ(failure_of([&] { add(model, {.deadline = deadline}); }), Error::Kind::timed_out);
  EXPECT_TRUE(same_bits(add(model, {.deadline = deadline + 1h}), pair(1, 2)));
}

TEST(RunOptions, PassOnWhatTheCheckThrows) {
  const Model model = load_adder([] { std::this_thread::sleep_for(50ms); });
  EXPECT_THROW(add(model, {.check = [] { throw std::domain_error("enough"); }}), std::domain_error);
  EXPECT_TRUE(same_bits(add(model), pair(1, 2)));
}

TEST(State, IsReadAndSetByName) {
  const Model model = load_adder();
  ASSERT_TRUE(model.has_state());
  EXPECT_FALSE(model.state_is_doubtful());
  add(model);
  std::vector<NamedTensor> saved = model.state();
  ASSERT_EQ(saved.size(), 1);
  EXPECT_EQ(saved[0].name, "total");
  EXPECT_TRUE(same_bits(saved[0].tensor, pair(1, 2)));

  saved[0].tensor.fill(10);
  EXPECT_TRUE(same_bits(add(model), pair(2, 4)));
  model.set_state(saved);
  saved[0].tensor.fill(0);
  EXPECT_TRUE(same_bits(add(model), pair(11, 12)));

  EXPECT_PRED_FORMAT2(IsSubstring, R"(no state "totl")", error_of([&] {
                        model.set_state({{"total", pair(0, 0)}, {"totl", pair(0, 0)}});
                      }));
  EXPECT_PRED_FORMAT2(IsSubstring, "expected float32 [1, 2]", error_of([&] {
                        model.set_state({{"total", Tensor::zeros(DType::float32, {2})}});
                      }));
  EXPECT_TRUE(same_bits(add(model), pair(12, 14)));
}

TEST(Names, IncludeAliases) {
  const Model model = load_adder();
  const Outputs outputs = model.run({{"value", pair(3, 4)}});
  for (const char* name : {"sum", "so_far"}) EXPECT_TRUE(same_bits(outputs[name], pair(3, 4)));
  EXPECT_PRED_FORMAT2(IsSubstring, "given twice", error_of([&] {
                        model.run({{"value", pair(0, 0)}, {"x", pair(0, 0)}});
                      }));
}

TEST(Outputs, OfATemporaryKeepTheirValuesAlive) {
  const Model model = load_adder();
  const auto values = model.run({{"x", pair(3, 4)}})["sum"].values<float>();
  add(model);
  EXPECT_EQ(std::vector(values.begin(), values.end()), (std::vector<float>{3, 4}));
  EXPECT_EQ(std::span<const float>(values)[1], 4);
  static_assert(!std::is_convertible_v<HeldValues<float>, std::span<const float>>);
}

TEST(Fork, DoesNotLeaveTheStateLocked) {
  std::atomic<int> stage = 0;
  const Model model = load_adder([&] {
    if (stage++ != 0) return;
    while (stage == 1) std::this_thread::yield();
  });
  const std::jthread runner([&] { add(model); });
  while (stage == 0) std::this_thread::yield();
  EXPECT_EQ(status_in_child([&] { return array_equal(add(model), pair(1, 2)); }), 0);
  ++stage;
}

TEST(Fork, DoesNotLeaveThePlansLocked) {
  const Model model = Model::load("examples/digits/digits.h5", {.threads = 1});
  const Tensor images = Random(1).tensor({100, 8, 8, 1});
  const auto scores = [&](int64_t batch) -> Tensor {
    return model.run({{"", images.batch(0, batch)}})[0];
  };
  const Tensor expected = scores(100);
  // More shapes than are kept, so that it is binding most of the time.
  const std::jthread binder([&](const std::stop_token& stop) {
    for (int64_t batch = 0; !stop.stop_requested(); ++batch) scores(batch % 70 + 1);
  });
  for (int trial = 0; trial < 100; ++trial) {
    ASSERT_EQ(
        status_in_child([&] { return all_close(scores(80), expected.batch(0, 80), 1e-4, 1e-6); }),
        0);
  }
}

class Folder : public ::testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directory(folder_); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::filesystem::path folder_ = ::testing::TempDir() + fmt::format("forerun-{}", getpid());
};

TEST_F(Folder, OpensIfItHoldsOneModel) {
  EXPECT_PRED_FORMAT2(IsSubstring, "there is no model here",
                      error_of([&] { Model::load(folder_); }));
  std::filesystem::copy("examples/digits/digits.h5", folder_ / "b.h5");
  std::ofstream(folder_ / "config.json") << "{}";
  EXPECT_EQ(Model::load(folder_).files(), std::vector<std::string>{folder_ / "b.h5"});
  std::filesystem::copy("examples/digits/digits.tflite", folder_ / "a.tflite");
  EXPECT_PRED_FORMAT2(IsSubstring, "give the path of one: a.tflite, b.h5",
                      error_of([&] { Model::load(folder_); }));
}

TEST_F(Folder, ShowsTheStateOfAModelToInspect) {
  std::ofstream(folder_ / "adder.xml") << adder;
  const Inspection inspection = inspect(folder_ / "adder.xml", with_hook([] {}));
  ASSERT_EQ(inspection.state.size(), 1);
  EXPECT_EQ(inspection.state[0].name, "total");
}

TEST(Inspect, ListsTheStepsThatRun) {
  const Optimized optimized = inspect_optimized("examples/digits/digits.h5");
  EXPECT_EQ(optimized.problem, "");
  EXPECT_PRED_FORMAT2(IsSubstring, "Softmax<axis=", optimized.graph);
  ASSERT_FALSE(optimized.steps.empty());
  EXPECT_EQ(optimized.steps.back().op, "Softmax");
}

TEST(Load, SaysWhatToDoWithAFileOfAnotherKind) {
  using namespace std::string_view_literals;
  for (const auto& [start, advice] : {std::pair{"\x14\0\0\0ORTM\0\0"sv, "open the .onnx"},
                                      {"GGUF\3\0\0\0"sv, "optimum-cli"},
                                      {"\x08\1\0\0\0\0\0\0{\"a\":"sv, "safetensors"}}) {
    const std::span<const std::byte> bytes = std::as_bytes(std::span(start));
    EXPECT_PRED_FORMAT2(IsSubstring, advice, error_of([&] { Model::load(bytes); }));
  }
}

}  // namespace
}  // namespace forerun::testing
