// Loading and running a model.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "forerun/export.h"
#include "forerun/gpu_tensor.h"
#include "forerun/load_options.h"
#include "forerun/step_time.h"
#include "forerun/tensor.h"
#include "forerun/tensor_info.h"

namespace forerun {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

// The results of a run, in the model's output order.
class FORERUN_API Outputs {
 public:
  explicit Outputs(std::vector<NamedTensor> tensors) : tensors_(std::move(tensors)) {}

  const Tensor& operator[](size_t index) const;
  const Tensor& operator[](std::string_view name) const;

  size_t size() const { return tensors_.size(); }
  auto begin() const { return tensors_.begin(); }
  auto end() const { return tensors_.end(); }

 private:
  std::vector<NamedTensor> tensors_;
};

// A handle on a loaded model. Any number of threads may run it at once. Copies share its state.
class FORERUN_API Model {
 public:
  // The format is read from the content. A loaded model no longer needs its file or its bytes.
  static Model load(const std::filesystem::path& path, const LoadOptions& options = {});
  static Model load(std::span<const std::byte> bytes, const LoadOptions& options = {});

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  // The format and its version: "Keras 2.4.0 HDF5".
  const std::string& format() const;
  // The paths of the files that it was read from: all that it takes to load it elsewhere.
  const std::vector<std::string>& files() const;
  // The device, as `LoadOptions` names it, and the most threads that a run uses.
  const std::string& device() const;
  int threads() const;

  // Runs on inputs given by name. The name may be empty where the model has one input.
  Outputs run(const std::vector<NamedTensor>& inputs) const;
  // Runs on inputs given by position. An output that is allocated already is written in place, and
  // must have the right type and shape; one that is not gets new storage.
  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs) const;
  // Runs a model on the device "cuda" on inputs, given by position, that lie there and are ready in
  // the order of the legacy default stream. The outputs lie there too, and are ready on return.
  std::vector<GpuTensor> run_on_gpu(std::span<const GpuTensor> inputs) const;
  // Runs once on inputs given by position, and times each step.
  std::vector<StepTime> profile(std::span<const Tensor> inputs) const;

  // Puts inputs given by name into the model's order.
  std::vector<Tensor> arrange(const std::vector<NamedTensor>& inputs) const;

  // A stateful model carries its state from one run to the next. This starts it over.
  void reset_state() const;
  // Another handle on the same weights, with a state of its own that starts as a copy of this one.
  Model clone() const;

 private:
  struct Loaded;
  struct State;
  Model(std::shared_ptr<const Loaded> loaded, std::shared_ptr<State> state);

  std::shared_ptr<const Loaded> loaded_;
  std::shared_ptr<State> state_;
};

// The SIMD instruction set in use: "avx512", "avx2", "sse4" or "neon".
FORERUN_API std::string_view isa();

// Forerun's version: "0.1.0".
FORERUN_API std::string_view version();

}  // namespace forerun
