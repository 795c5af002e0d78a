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
#include "forerun/outputs.h"
#include "forerun/run_options.h"
#include "forerun/step_time.h"
#include "forerun/tensor.h"
#include "forerun/tensor_info.h"

namespace forerun {

struct LoadedModel;
struct ModelState;

// A handle on a loaded model. Any number of threads may run it at once. Copies share its state.
class FORERUN_API Model {
 public:
  // The format is read from the content. A loaded model no longer needs its file or its bytes. The
  // path may be that of a folder which holds one model.
  static Model load(const std::filesystem::path& path, const LoadOptions& options = {});
  static Model load(std::span<const std::byte> bytes, const LoadOptions& options = {});

  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  // The place of a tensor in those lists, by its name or any of its aliases. The name may be empty
  // where there is only one. They throw if there is no such tensor.
  size_t input_index(std::string_view name) const;
  size_t output_index(std::string_view name) const;
  // Inputs that the file declares and the outputs do not need. Giving one by name is no error.
  const std::vector<std::string>& ignored_inputs() const;
  // False where the file does not record the order in which the model took its inputs.
  bool input_order_known() const;
  const Metadata& metadata() const;
  // The format and its version: "Keras 2.4.0 HDF5".
  const std::string& format() const;
  // The paths of the files that it was read from: all that it takes to load it elsewhere.
  const std::vector<std::string>& files() const;
  // The device, as `LoadOptions` names it, and the most threads that a run uses.
  const std::string& device() const;
  int threads() const;

  // The entry points that the file has.
  const std::vector<std::string>& signatures() const;
  // One of those that `LoadOptions::signatures` named. It shares this handle's weights and state.
  Model signature(std::string_view name) const;

  // Runs on inputs given by name. The name may be empty where the model has one input.
  Outputs run(const std::vector<NamedTensor>& inputs, const RunOptions& options = {}) const;
  // Runs on inputs given by position. An output that is allocated already is written in place, and
  // must have the right type and shape; one that is not gets new storage.
  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
           const RunOptions& options = {}) const;
  // Runs a model on the device "cuda" on inputs, given by position, that lie there and are ready in
  // the order of the legacy default stream. The outputs lie there too, and are ready on return.
  std::vector<GpuTensor> run_on_gpu(std::span<const GpuTensor> inputs,
                                    const RunOptions& options = {}) const;
  // Runs once on inputs in the order of `inputs()`, and times each step.
  std::vector<StepTime> profile(std::span<const Tensor> inputs) const;

  // Puts inputs given by name into the model's order.
  std::vector<Tensor> arrange(const std::vector<NamedTensor>& inputs) const;

  // Whether the model carries state from one run to the next.
  bool has_state() const;
  // Whether its file leaves open if that is meant, as for a stateless LSTM converted to TFLite.
  // Unrelated inputs then need `reset_state` between them.
  bool state_is_doubtful() const;
  // A copy of the state, under the file's names for it or else as "state_0" and so on.
  std::vector<NamedTensor> state() const;
  // Replaces the named parts of the state with copies of these: all of them, or on an error none.
  void set_state(const std::vector<NamedTensor>& tensors) const;
  // Starts the state over.
  void reset_state() const;
  // Another handle on the same weights, with a state of its own that starts as a copy of this one.
  Model clone() const;

 private:
  Model(std::shared_ptr<const LoadedModel> loaded, size_t entry, std::shared_ptr<ModelState> state);

  std::shared_ptr<const LoadedModel> loaded_;
  size_t entry_;
  std::shared_ptr<ModelState> state_;
};

// The SIMD instruction set in use: "avx512", "avx2", "sse4" or "neon".
FORERUN_API std::string_view isa();

// Forerun's version: "0.1.0".
FORERUN_API std::string_view version();

}  // namespace forerun
