// The public Model on the digits example, against the scores that Keras gave.

#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "core/stopwatch.h"
#include "forerun/forerun.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

Model load_digits(const LoadOptions& options = {}) {
  return Model::load("examples/digits/digits.h5", options);
}

Tensor scores_of(const Model& model, const Tensor& images) { return model.run({{"", images}})[0]; }

TEST(Model, GivesTheScoresOfKeras) {
  const Tensor images = load_npy("examples/digits/images.npy");
  const std::vector<double> expected = doubles(load_npy("examples/digits/keras_scores.npy"));
  const Model model = load_digits();
  EXPECT_TRUE(is_close(scores_of(model, images), expected));
  EXPECT_TRUE(is_close(scores_of(model, images.cast(DType::float64)), expected));
  EXPECT_TRUE(
      is_close(scores_of(load_digits({.precision = Precision::half}), images), expected, 2e-2));
}

TEST(Model, GivesTheSameBitsOnOneThreadAndOnTwo) {
  const Tensor images = Random(1).tensor({501, 8, 8, 1});
  EXPECT_TRUE(same_bits(scores_of(load_digits({.threads = 1}), images),
                        scores_of(load_digits({.threads = 2}), images)));
}

TEST(Model, TakesAnEmptyBatch) {
  EXPECT_EQ(scores_of(load_digits(), Tensor(DType::float32, {0, 8, 8, 1})).shape(), (Shape{0, 10}));
}

TEST(Model, NamesWhatIsWrongWithAnInputAndRunsOn) {
  const Model model = load_digits();
  const Tensor good = Random(2).tensor({2, 8, 8, 1}), expected = scores_of(model, good);
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, R"("imgae" is unknown)", error_of([&] {
                        model.run({{"imgae", good}});
                      }));
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "is missing", error_of([&] { model.run({}); }));
  EXPECT_PRED_FORMAT2(::testing::IsSubstring,
                      "has shape [8, 8, 1], expected [?, 8, 8, 1]; add a batch axis", error_of([&] {
                        scores_of(model, good.view({8, 8, 1}));
                      }));
  Tensor small(DType::float32, {1, 10});
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "expected float32 [2, 10]", error_of([&] {
                        model.run({&good, 1}, {&small, 1});
                      }));
  EXPECT_TRUE(same_bits(scores_of(model, good), expected));
}

TEST(Model, KeepsToItsMemoryLimit) {
  const Model model = load_digits({.memory_limit = 1 << 20});
  EXPECT_EQ(scores_of(model, Random(3).tensor({1, 8, 8, 1})).count(), 10);
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "the memory limit is 1048576", error_of([&] {
                        scores_of(model, Tensor::zeros(DType::float32, {9000, 8, 8, 1}));
                      }));
}

TEST(Model, WritesAnOutputThatOverlapsItsInput) {
  const Model model = load_digits();
  const Tensor input = Random(4).tensor({3, 8, 8, 1}), expected = scores_of(model, input);
  Tensor output = input.view({3, 10});
  model.run({&input, 1}, {&output, 1});
  EXPECT_TRUE(same_bits(output, expected));
}

// More shapes than the cache holds, so that plans are dropped while others run.
void expect_callers_to_agree(double least_ms) {
  constexpr int64_t most = 90;
  const Model model = load_digits();
  const Tensor images = Random(5).tensor({most, 8, 8, 1});
  std::vector<Tensor> expected;
  for (int64_t batch = 0; batch <= most; ++batch)
    expected.push_back(scores_of(model, images.view({batch, 8, 8, 1})));
  std::vector<std::jthread> callers;
  for (uint64_t seed = 0; seed < 8; ++seed) {
    callers.emplace_back([&, seed] {
      Random random(seed);
      const Stopwatch stopwatch;
      for (int call = 0; call < 150 || stopwatch.ms() < least_ms; ++call) {
        const int64_t batch = random.integer(0, most);
        EXPECT_TRUE(same_bits(scores_of(model, images.view({batch, 8, 8, 1})), expected[batch]));
      }
    });
  }
}

TEST(Model, GivesManyCallersTheBitsOfALoneOne) { expect_callers_to_agree(0); }
TEST(Model, DISABLED_GivesManyCallersTheSameBitsForAMinute) { expect_callers_to_agree(60e3); }

TEST(Model, RunsInBothHalvesOfAFork) {
  std::optional<Model> model = load_digits();
  const Tensor images = Random(6).tensor({400, 8, 8, 1}), expected = scores_of(*model, images);
  const pid_t child = fork();
  const bool same = same_bits(scores_of(*model, images), expected);
  model.reset();
  if (child == 0) _exit(same ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(same);
}

TEST(Model, LeavesDenormalsToTheCaller) {
  scores_of(load_digits(), Random(7).tensor({400, 8, 8, 1}));
  const volatile float tiny = 1e-40F;
  EXPECT_GT(tiny * 2, 0);
}

}  // namespace
}  // namespace forerun::testing
