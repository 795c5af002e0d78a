#include "forerun/model.h"

#include <algorithm>

#include "core/fail.h"
#include "runtime/conform.h"
#include "runtime/gpu/gpu_run.h"
#include "runtime/loading.h"
#include "runtime/model_run.h"

namespace forerun {
namespace {

size_t index_of(const std::vector<TensorInfo>& infos, std::string_view name, std::string_view role,
                const LoadedModel& model) {
  if (const TensorInfo* found = find_tensor(infos, name)) return found - infos.data();
  misuse(R"({0}: {1} "{2}" {3}; the model's {1}s are {4})", model.name, role, name,
         name.empty() ? "needs a name" : "is unknown", quoted_names(infos));
}

RunOptions as_arranged(RunOptions options) {
  options.arranged = true;
  return options;
}

// Has no program unless the tensors can be used as they are.
Stage::Resident resident(const EntryPoint& entry, std::span<const GpuTensor> tensors,
                         bool arranged) {
  if (tensors.size() != entry.inputs.size() || !entry.variables.empty() || entry.specializer)
    return {};
  std::vector<Tensor> views(tensors.size());
  std::vector<Stage::Input> given;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].dtype != entry.inputs[i].dtype) return {};
    views[i] = unreadable_view(tensors[i]);
    check_input_shape(entry.inputs[i], views[i]);
    given.push_back({&views[i]});
  }
  if (!arranged && !entry.input_order_known) check_not_mistakable(entry.inputs, views);
  return entry.executable->resident(given);
}

}  // namespace

Model::Model(std::shared_ptr<const LoadedModel> loaded, size_t entry,
             std::shared_ptr<ModelState> state)
    : loaded_(std::move(loaded)),
      entry_(entry),
      state_(state ? std::move(state) : loaded_->initial_state()) {}

Model Model::load(const std::filesystem::path& path, const LoadOptions& options) {
  Loading loading(path.native(), options);
  return {std::make_shared<LoadedModel>(loading), 0, nullptr};
}

Model Model::load(std::span<const std::byte> bytes, const LoadOptions& options) {
  Loading loading(bytes, options);
  return {std::make_shared<LoadedModel>(loading), 0, nullptr};
}

const std::vector<TensorInfo>& Model::inputs() const { return loaded_->entries[entry_].inputs; }
const std::vector<TensorInfo>& Model::outputs() const { return *loaded_->entries[entry_].outputs; }
const std::vector<std::string>& Model::ignored_inputs() const {
  return loaded_->entries[entry_].ignored_inputs;
}
bool Model::input_order_known() const { return loaded_->entries[entry_].input_order_known; }
const Metadata& Model::metadata() const { return loaded_->metadata; }
const std::string& Model::format() const { return loaded_->format; }
const std::vector<std::string>& Model::files() const { return loaded_->files; }
const std::string& Model::device() const { return loaded_->device; }
int Model::threads() const { return loaded_->devices.workers().count(); }
const std::vector<std::string>& Model::signatures() const { return loaded_->signatures; }

size_t Model::input_index(std::string_view name) const {
  return index_of(inputs(), name, "input", *loaded_);
}
size_t Model::output_index(std::string_view name) const {
  return index_of(outputs(), name, "output", *loaded_);
}

Model Model::signature(std::string_view name) const {
  const std::vector<EntryPoint>& entries = loaded_->entries;
  const auto found = std::ranges::find(entries, name, &EntryPoint::name);
  if (found != entries.end())
    return {loaded_, static_cast<size_t>(found - entries.begin()), state_};
  if (std::ranges::count(signatures(), name) == 0)
    misuse(R"({}: the model has no signature "{}")", loaded_->name, name);
  misuse(R"({}: the signature "{}" was not loaded; list it in the option `signatures`)",
         loaded_->name, name);
}

std::vector<Tensor> Model::arrange(const std::vector<NamedTensor>& named) const {
  const std::vector<TensorInfo>& infos = inputs();
  const auto refuse = [&](size_t index, std::string_view fault) {
    misuse(R"({}: input "{}" {}; the model's inputs are {})", loaded_->name, infos[index].name,
           fault, quoted_names(infos));
  };
  std::vector<Tensor> tensors(infos.size());
  for (const NamedTensor& input : named) {
    if (find_tensor(infos, input.name) == nullptr &&
        std::ranges::count(ignored_inputs(), input.name) > 0)
      continue;
    const size_t index = input_index(input.name);
    if (tensors[index].allocated()) refuse(index, "is given twice");
    tensors[index] = input.tensor;
  }
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!tensors[i].allocated()) refuse(i, "is missing");
  }
  return tensors;
}

Outputs Model::run(const std::vector<NamedTensor>& inputs, const RunOptions& options) const {
  std::vector<Tensor> tensors(outputs().size());
  run(arrange(inputs), tensors, as_arranged(options));
  std::vector<NamedTensor> named;
  named.reserve(tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) named.push_back({outputs()[i].name, tensors[i]});
  return Outputs(std::move(named), loaded_->entries[entry_].outputs);
}

void Model::run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                const RunOptions& options) const {
  run_model(*loaded_, loaded_->entries[entry_], *state_, inputs, outputs, options);
}

std::vector<GpuTensor> Model::run_on_gpu(std::span<const GpuTensor> tensors,
                                         const RunOptions& options) const {
  gpu::AddressSpace* space = nullptr;
  try {
    space = &address_space_for(loaded_->devices, tensors);
    const Stage::Resident whole = resident(loaded_->entries[entry_], tensors, options.arranged);
    Run context(loaded_->devices.workers(), options, loaded_->seeds);
    if (whole.program) return run_in_place(*space, whole, tensors, context);
  } catch (const Error& error) {
    throw error.within(loaded_->name);
  }
  return run_through_host(*space, tensors, [&](std::span<const Tensor> copies) {
    std::vector<Tensor> results(outputs().size());
    run(copies, results, options);
    return results;
  });
}

std::vector<StepTime> Model::profile(std::span<const Tensor> inputs) const {
  std::vector<Tensor> tensors(outputs().size());
  Profile profile;
  run_model(*loaded_, loaded_->entries[entry_], *state_, inputs, tensors, {.arranged = true},
            &profile);
  return profile;
}

const Tensor& Outputs::operator[](size_t index) const& {
  if (index >= size()) misuse("there is no output {}; the model has {}", index, size());
  return tensors_[index].tensor;
}

const Tensor& Outputs::operator[](std::string_view name) const& {
  for (const NamedTensor& output : tensors_) {
    if (output.name == name) return output.tensor;
  }
  const TensorInfo* found = infos_ ? find_tensor(*infos_, name) : nullptr;
  if (found != nullptr) return (*this)[found - infos_->data()];
  misuse(R"(there is no output "{}"; the outputs are {})", name, quoted_names(tensors_));
}

}  // namespace forerun
