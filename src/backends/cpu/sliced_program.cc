#include "backends/cpu/sliced_program.h"

#include <algorithm>
#include <atomic>
#include <exception>

#include "backends/cpu/passes/slice_batch.h"
#include "core/stack_memory.h"

namespace forerun::cpu {
namespace {

// Adds the times of a slice to those of the same steps. The last slice may have other steps.
void merge(Profile& total, const Profile& slice, double share) {
  size_t next = 0;
  for (const StepTime& step : slice) {
    const auto is_same = [&](const StepTime& row) {
      return row.name == step.name && row.op == step.op;
    };
    auto row = std::find_if(total.begin() + std::min(next, total.size()), total.end(), is_same);
    if (row == total.end()) row = total.insert(row, {step.name, step.op, step.device});
    row->ms += share * step.ms;
    row->flops += step.flops;
    next = row - total.begin() + 1;
  }
}

class SlicedProgram final : public Program {
 public:
  SlicedProgram(const Graph& graph, BatchSlices slices, Workers workers)
      : slices_(std::move(slices)),
        count_(divide_up(slices_.batch, slices_.samples)),
        parts_(slices_.is_parallel ? static_cast<int>(std::min<int64_t>(workers.count(), count_))
                                   : 1) {
    const auto slice_bytes = [&](ValueId value) {
      return graph.type(value).byte_count() / slices_.batch * slices_.samples;
    };
    for (const ValueId input : graph.inputs) {
      input_steps_.push_back(holds_samples(graph.type(input), slices_.batch) ? slice_bytes(input)
                                                                             : 0);
    }
    for (const ValueId output : graph.outputs) output_steps_.push_back(slice_bytes(output));
  }

  void run(std::span<const void* const> inputs, std::span<void* const> outputs,
           Run& run) const override {
    std::vector<Profile> profiles(run.profile != nullptr ? count_ : 0);
    std::atomic<int64_t> next = 0;
    std::atomic_flag has_failed;
    std::exception_ptr error;
    Workers::run_parts(parts_, [&](int part) {
      // Part 0 is the caller's, whose run can be cancelled.
      Run own = part == 0 ? run : Run();
      try {
        for (int64_t index = 0; !has_failed.test() && (index = next++) < count_;) {
          own.profile = profiles.empty() ? nullptr : &profiles[index];
          run_slice(index, inputs, outputs, own);
        }
      } catch (...) {
        if (!has_failed.test_and_set()) error = std::current_exception();
      }
    });
    if (error) std::rethrow_exception(error);
    if (run.profile == nullptr) return;
    Profile total;
    for (const Profile& profile : profiles) merge(total, profile, 1.0 / parts_);
    run.profile->insert(run.profile->end(), total.begin(), total.end());
  }

 private:
  void run_slice(int64_t index, std::span<const void* const> inputs, std::span<void* const> outputs,
                 Run& run) const {
    StackMemory<512> memory;
    auto from = memory.vector<const void*>(inputs.size());
    auto to = memory.vector<void*>(outputs.size());
    for (size_t i = 0; i < from.size(); ++i) {
      from[i] = static_cast<const std::byte*>(inputs[i]) + index * input_steps_[i];
    }
    for (size_t i = 0; i < to.size(); ++i) {
      to[i] = static_cast<std::byte*>(outputs[i]) + index * output_steps_[i];
    }
    (slices_.rest && index + 1 == count_ ? slices_.rest : slices_.whole)->run(from, to, run);
  }

  BatchSlices slices_;
  int64_t count_;
  int parts_;
  std::vector<size_t> input_steps_, output_steps_;  // The bytes from one slice to the next.
};

}  // namespace

std::unique_ptr<Program> make_sliced_program(const Graph& graph, BatchSlices slices,
                                             Workers workers) {
  return std::make_unique<SlicedProgram>(graph, std::move(slices), workers);
}

}  // namespace forerun::cpu
