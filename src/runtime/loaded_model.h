// What the handles on one model share: all that a load makes, and the state between runs.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "forerun/tensor_info.h"
#include "graph/near_misses.h"
#include "import/common/specializer.h"
#include "platform/fork.h"
#include "runtime/stage.h"

namespace forerun {

class Loading;
namespace import {
struct ImportedModel;
}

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
  // Set where the graph is made for each kind of inputs.
  std::shared_ptr<const import::Specializer> specializer;
  std::unique_ptr<Stage> executable;
  std::unique_ptr<Stage> last_logits;  // Null unless it is a language model.
};

// Gives the index of each of an entry point's variables. Those that the file names are shared.
std::vector<size_t> add_variables(std::vector<Variable>& all, const import::ImportedModel& model);

struct ModelState {
  ForkSafeMutex turn{ForkSafeMutex::Policy::abandoned};  // Held for the whole of a run or a change.
  ForkSafeMutex commit;                                  // Held too while `tensors` changes.
  std::vector<Tensor> tensors;  // A run replaces them, and never writes to them.
};

// What becomes of a model at load, for those who inspect it.
struct LoadReport {
  std::string graph;
  NearMisses near_misses;
};

struct LoadedModel {
  // A report must outlive the model.
  explicit LoadedModel(Loading& loading, LoadReport* report = nullptr);

  std::shared_ptr<ModelState> initial_state() const;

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
