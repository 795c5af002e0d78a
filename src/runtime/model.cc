#include "forerun/model.h"

#include <algorithm>

#include "backends/cpu/backend.h"
#include "core/budget.h"
#include "core/fail.h"
#include "core/overlap.h"
#include "core/stack_memory.h"
#include "forerun/tensor/threads.h"
#include "platform/mapped_file.h"
#include "runtime/conform.h"
#include "runtime/extensions.h"
#include "runtime/gpu_run.h"
#include "runtime/importers.h"
#include "runtime/stage.h"

namespace forerun {
namespace {

template <class Named>
std::string quoted_names(const std::vector<Named>& items) {
  std::string text;
  for (const Named& item : items)
    text += fmt::format(R"({}"{}")", text.empty() ? "" : ", ", item.name);
  return text.empty() ? "none" : text;
}

}  // namespace

struct Model::State {
  std::mutex mutex;
  std::vector<Tensor> tensors;
};

struct Model::Loaded {
  Loaded(const import::Source& source, std::string place, const io::FileLog& log)
      : name(std::move(place)),
        device(source.options.device),
        memory_limit(source.options.memory_limit),
        devices(source.options) {
    const ThreadLimit limit(devices.workers().count());
    try {
      model = import_model(
          {source.bytes, source.path, with_extensions(source.options), source.evaluator});
      executable = make_executable(devices.prepare(std::exchange(model.graph, {})), devices);
    } catch (const Error& error) {
      throw error.within(name);
    } catch (const std::bad_alloc&) {
      fail(Error::Kind::limit, "{}: out of memory", name);
    }
    for (Tensor& tensor : model.initial_state) tensor = tensor.clone();
    files = log.paths;
  }

  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs, State& state,
           Profile* profile) const;
  // Has no program unless the tensors can be used as they are.
  Stage::Resident resident(std::span<const GpuTensor> tensors) const;

  std::string name;  // For messages.
  std::string device;
  size_t memory_limit;
  std::vector<std::string> files;
  Devices devices;
  ImportedModel model;  // Without its graph.
  std::unique_ptr<Stage> executable;
};

void Model::Loaded::run(std::span<const Tensor> inputs, std::span<Tensor> outputs, State& state,
                        Profile* profile) const try {
  if (inputs.size() != model.inputs.size()) {
    misuse("{} inputs were given, expected {}: {}", inputs.size(), model.inputs.size(),
           quoted_names(model.inputs));
  }
  if (outputs.size() != model.outputs.size()) {
    misuse("{} outputs were given, expected {}: {}", outputs.size(), model.outputs.size(),
           quoted_names(model.outputs));
  }
  const ThreadLimit limit(devices.workers().count());
  const Budget budget(memory_limit);
  const size_t state_count = model.initial_state.size();
  StackMemory<4096> memory;
  auto given = memory.vector<Stage::Input>(inputs.size() + state_count);
  auto results = memory.vector<Tensor*>(outputs.size() + state_count);
  auto next_state = memory.vector<Tensor>(state_count);
  std::vector<Tensor> copies;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& input = inputs[i];
    check_input_shape(model.inputs[i], input);
    given[i] = {&input};
    const bool fits = input.dtype() == model.inputs[i].dtype;
    if (fits && std::none_of(outputs.begin(), outputs.end(), [&](const Tensor& output) {
          return output.allocated() && may_overlap(input, output);
        })) {
      continue;
    }
    copies.reserve(inputs.size());
    given[i] = {&copies.emplace_back(fits ? input.clone() : convert_input(model.inputs[i], input))};
  }

  std::unique_lock lock(state.mutex, std::defer_lock);
  if (state_count > 0) lock.lock();
  for (size_t i = 0; i < state_count; ++i) {
    given[inputs.size() + i] = {&state.tensors[i]};
    results[outputs.size() + i] = &next_state[i];
  }
  auto supplied = memory.vector<char>(results.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    results[i] = &outputs[i];
    supplied[i] = outputs[i].allocated() ? 1 : 0;
  }
  {
    const FlushDenormals flush;
    executable->run(given, results, profile);
  }
  devices.require_gpu_work();
  // A result may be an input, a constant or another result, and must not change along with it.
  for (size_t i = 0; i < results.size(); ++i) {
    if (supplied[i] == 0 && results[i]->is_shared()) *results[i] = results[i]->clone();
  }
  std::move(next_state.begin(), next_state.end(), state.tensors.begin());
} catch (const Error& error) {
  throw error.within(name);
} catch (const std::bad_alloc&) {
  fail(Error::Kind::limit, "{}: out of memory", name);
}

Stage::Resident Model::Loaded::resident(std::span<const GpuTensor> tensors) const {
  if (tensors.size() != model.inputs.size() || !model.initial_state.empty()) return {};
  std::vector<Tensor> views(tensors.size());
  std::vector<Stage::Input> given;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].dtype != model.inputs[i].dtype) return {};
    views[i] = unreadable_view(tensors[i]);
    check_input_shape(model.inputs[i], views[i]);
    given.push_back({&views[i]});
  }
  return executable->resident(given);
}

Model::Model(std::shared_ptr<const Loaded> loaded, std::shared_ptr<State> state)
    : loaded_(std::move(loaded)), state_(std::move(state)) {
  reset_state();
}

Model Model::load(const std::filesystem::path& path, const LoadOptions& options) {
  const io::FileLog log;
  const Budget budget(options.memory_limit);
  std::optional<io::MappedFile> file;
  if (!io::is_folder(path)) file.emplace(path);
  const import::Source source{file ? file->bytes() : std::span<const std::byte>(), path, options,
                              cpu::evaluate};
  return {std::make_shared<Loaded>(source, path, log), std::make_shared<State>()};
}

Model Model::load(std::span<const std::byte> bytes, const LoadOptions& options) {
  const io::FileLog log;
  const Budget budget(options.memory_limit);
  Budget::earn_for_file(bytes.size());
  const import::Source source{bytes, "", options, cpu::evaluate};
  return {std::make_shared<Loaded>(source, "model", log), std::make_shared<State>()};
}

const std::vector<TensorInfo>& Model::inputs() const { return loaded_->model.inputs; }
const std::vector<TensorInfo>& Model::outputs() const { return loaded_->model.outputs; }
const std::string& Model::format() const { return loaded_->model.format; }
const std::vector<std::string>& Model::files() const { return loaded_->files; }
const std::string& Model::device() const { return loaded_->device; }
int Model::threads() const { return loaded_->devices.workers().count(); }

std::vector<Tensor> Model::arrange(const std::vector<NamedTensor>& named) const {
  const std::vector<TensorInfo>& infos = inputs();
  const auto refuse = [&](std::string_view name, std::string_view fault) {
    misuse(R"({}: input "{}" {}; the model's inputs are {})", loaded_->name, name, fault,
           quoted_names(infos));
  };
  std::vector<Tensor> tensors(infos.size());
  for (const NamedTensor& input : named) {
    const auto found = std::find_if(infos.begin(), infos.end(), [&](const TensorInfo& info) {
      return info.name == input.name || (input.name.empty() && infos.size() == 1);
    });
    if (found == infos.end())
      refuse(input.name, input.name.empty() ? "needs a name" : "is unknown");
    Tensor& tensor = tensors[found - infos.begin()];
    if (tensor.allocated()) refuse(found->name, "is given twice");
    tensor = input.tensor;
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!tensors[i].allocated()) refuse(infos[i].name, "is missing");
  }
  return tensors;
}

Outputs Model::run(const std::vector<NamedTensor>& inputs) const {
  std::vector<Tensor> tensors(outputs().size());
  run(arrange(inputs), tensors);
  std::vector<NamedTensor> named;
  named.reserve(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) named.push_back({outputs()[i].name, tensors[i]});
  return Outputs(std::move(named));
}

void Model::run(std::span<const Tensor> inputs, std::span<Tensor> outputs) const {
  loaded_->run(inputs, outputs, *state_, nullptr);
}

std::vector<GpuTensor> Model::run_on_gpu(std::span<const GpuTensor> tensors) const {
  gpu::AddressSpace* space = nullptr;
  try {
    space = &address_space_for(loaded_->devices, tensors);
    const Stage::Resident resident = loaded_->resident(tensors);
    if (resident.program) return run_in_place(*space, resident, tensors);
  } catch (const Error& error) {
    throw error.within(loaded_->name);
  }
  return run_through_host(*space, tensors, [&](std::span<const Tensor> copies) {
    std::vector<Tensor> results(outputs().size());
    run(copies, results);
    return results;
  });
}

std::vector<StepTime> Model::profile(std::span<const Tensor> inputs) const {
  std::vector<Tensor> tensors(outputs().size());
  Profile profile;
  loaded_->run(inputs, tensors, *state_, &profile);
  return profile;
}

void Model::reset_state() const {
  const std::lock_guard lock(state_->mutex);
  state_->tensors = loaded_->model.initial_state;  // A run replaces state, and never writes to it.
}

Model Model::clone() const {
  Model other(loaded_, std::make_shared<State>());
  const std::lock_guard lock(state_->mutex);
  other.state_->tensors = state_->tensors;
  return other;
}

const Tensor& Outputs::operator[](size_t index) const {
  if (index >= size()) misuse("there is no output {}; the model has {}", index, size());
  return tensors_[index].tensor;
}

const Tensor& Outputs::operator[](std::string_view name) const {
  for (const NamedTensor& output : tensors_) {
    if (output.name == name) return output.tensor;
  }
  misuse(R"(there is no output "{}"; the outputs are {})", name, quoted_names(tensors_));
}

}  // namespace forerun
