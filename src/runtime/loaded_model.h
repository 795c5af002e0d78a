// What the handles on one model share: all that a load makes, and the state between runs.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "forerun/tensor_info.h"
#include "platform/fork.h"
#include "runtime/stage.h"

namespace forerun {

class Loading;

// One tensor that is kept from run to run.
struct Variable {
  std::string name;
  Type type;
  Tensor initial;
};

// One signature. Its executable takes the inputs and then its variables, and gives the outputs and
// then their next values.
struct EntryPoint {
  std::string name;
  std::vector<TensorInfo> inputs;
  std::vector<std::string> ignored_inputs;
  std::shared_ptr<const std::vector<TensorInfo>> outputs;
  bool input_order_known = true;
  std::vector<size_t> variables;  // As indices into the model's.
  std::unique_ptr<Stage> executable;
  std::unique_ptr<Stage> last_logits;  // Null unless it is a language model.
};

struct ModelState {
  ForkSafeMutex turn{ForkSafeMutex::Policy::abandoned};  // Held for the whole of a run or a change.
  ForkSafeMutex commit;                                  // Held too while `tensors` changes.
  std::vector<Tensor> tensors;  // A run replaces them, and never writes to them.
};

struct LoadedModel {
  explicit LoadedModel(Loading& loading);

  std::string name;  // For messages.
  std::string device;
  size_t memory_limit;
  std::string format;
  std::vector<std::string> files;
  Metadata metadata;
  std::vector<std::string> signatures;
  bool state_is_doubtful = false;
  mutable Seeds seeds;
  Devices devices;
  std::vector<Variable> variables;
  std::vector<EntryPoint> entries;  // The first is the one that the load gives.
};

}  // namespace forerun
