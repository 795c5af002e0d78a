// Runs graphs on a GPU whose limits a test may lower, and whose plans it may look at.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "backends/gpu/device.h"
#include "support/run_graph.h"
#include "support/tensors.h"

namespace forerun::testing {

// FORERUN_TEST_DEVICE, or "gl" if that is the CPU.
std::string gpu_name();

// Stands between a back end and the real device.
class WatchedDevice final : public gpu::Device {
 public:
  explicit WatchedDevice(Precision precision = Precision::f32);

  // Throws unless the GPU claims each node.
  std::vector<Tensor> run(const Graph& graph, const std::vector<Tensor>& inputs);
  // Fails the test unless the GPU gives what the CPU does.
  void check(const std::vector<Tensor>& inputs, const Build& build, double tolerance = 2e-5);

  const gpu::Traits& traits() const override { return limits; }
  std::shared_ptr<const gpu::Memory> upload(std::span<const std::byte> bytes, size_t size) override;
  void write(const gpu::Memory& memory, std::span<const std::byte> bytes) override {
    real_.write(memory, bytes);
  }
  std::shared_ptr<const gpu::Routine> find_routine(const gpu::FusedProduct& product) override;
  std::unique_ptr<gpu::Executable> load(const gpu::Plan& plan) override;

  gpu::Traits limits;
  gpu::Plan last_plan;
  int uploads = 0;

 private:
  gpu::Device& real_;
  std::unique_ptr<Backend> backend_;
};

std::vector<Tensor> random_inputs(const std::vector<Shape>& shapes);
Graph build_graph_for(const std::vector<Tensor>& inputs, const Build& build);
// Seeded weights, scaled so that a sum over all but the last axis stays near 1.
Value weights(Value beside, const Shape& shape);

}  // namespace forerun::testing
