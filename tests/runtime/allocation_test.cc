// What runs take from the heap, seen by replacing operator new.

#include <atomic>
#include <cstdlib>

#include "forerun/model.h"
#include "graph/arithmetic.h"
#include "graph/ops/spatial.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace {
std::atomic<size_t> allocations, allocated_bytes;
}

void* operator new(size_t bytes) {
  ++allocations;
  allocated_bytes += bytes;
  void* memory = std::malloc(bytes);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void* operator new[](size_t bytes) { return operator new(bytes); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory, size_t /*bytes*/) noexcept { std::free(memory); }
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(bytes);
}

namespace forerun::testing {
namespace {

TEST(Allocation, ARepeatedRunAllocatesOnlyItsOutputs) {
  const Model model = Model::load("examples/digits/digits.h5");
  const Tensor input = Random(1).tensor({300, 8, 8, 1});
  Tensor supplied, fresh;
  model.run({&input, 1}, {&supplied, 1});

  const size_t before = allocations;
  model.run({&input, 1}, {&supplied, 1});
  EXPECT_EQ(allocations - before, 0U);
  model.run({&input, 1}, {&fresh, 1});
  EXPECT_EQ(allocations - before, 1U);
  EXPECT_TRUE(same_bits(supplied, fresh));
}

// The first layer is Winograd's, whose weights are derived when the first plan is made.
TEST(Allocation, ASecondBatchSizePacksNoWeights) {
  Random random(2);
  const Tensor kernel = random.tensor({3, 3, 192, 192}), dense = random.tensor({192, 2000});
  const LoadedGraph graph(build_graph(
      {{DType::float32, Shape{Shape::free, 16, 16, 192}}}, [&](const Values& in) -> Values {
        Builder& builder = in[0].builder();
        const Value y =
            apply(op::Conv{{.padding = op::Window::same}}, {in[0], builder.constant(kernel)});
        return {matmul(reduce(Reduction::mean, y, {1, 2}), builder.constant(dense))};
      }));
  Profile profile;
  const Tensor three = random.tensor({3, 16, 16, 192});
  graph.run({three}, &profile);
  EXPECT_EQ(profile[0].op, "Conv (Winograd)");

  const size_t before = allocated_bytes;
  profile.clear();
  graph.run({three.view({2, 16, 16, 192})}, &profile);
  EXPECT_LT(allocated_bytes - before, kernel.byte_count() / 8);
  for (const StepTime& step : profile) EXPECT_NE(step.op, "Pack");
}

}  // namespace
}  // namespace forerun::testing
