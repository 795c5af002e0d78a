#include "cli/outputs/batch.h"

#include <algorithm>

#include "core/fail.h"

namespace forerun::cli {

void Origins::add(const Origin& first, int64_t count) {
  if (count > 0) runs_.push_back({first, size(), size() + count});
}

void Origins::add(const Origins& others) {
  for (const Run& run : others.runs_) add(run.first, run.end - run.start);
}

Origin Origins::operator[](int64_t index) const {
  const Run& run = *std::ranges::upper_bound(runs_, index, {}, &Run::end);
  Origin origin = run.first;
  if (origin.row) *origin.row += index - run.start;
  return origin;
}

bool Batch::has_rows() const {
  return std::ranges::all_of(outputs, [&](const NamedTensor& output) {
    return output.tensor.rank() > 0 && output.tensor.shape()[0] == origins.size();
  });
}

void Batch::for_each_row(FunctionRef<void(const Row&)> take) const {
  if (!has_rows()) {
    Origin whole = origins.empty() ? Origin() : origins[0];
    if (!origins.empty() && origins[origins.size() - 1].path != whole.path) {
      misuse("an output has no row for each file of a batch, so leave --batch out");
    }
    if (origins.size() > 1 && whole.row == 0) whole.row.reset();
    take({whole, outputs});
    return;
  }
  Row row{.outputs = outputs};
  for (int64_t index = 0; index < origins.size(); ++index) {
    row.origin = origins[index];
    for (size_t output = 0; output < outputs.size(); ++output) {
      row.outputs[output].tensor = outputs[output].tensor.batch(index).squeeze({0});
    }
    take(row);
  }
}

}  // namespace forerun::cli
