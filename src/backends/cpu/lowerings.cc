#include "backends/cpu/lowerings.h"

#include <map>

namespace forerun::cpu {

void lower(const Op& op, Lowering& node) {
  static const std::map<std::string_view, LoweringRow> rows = [] {
    std::map<std::string_view, LoweringRow> all;
    for (const LoweringTable table : {
             compressed_lowerings(),
             convolution_lowerings(),
             elementwise_lowerings(),
             indexing_lowerings(),
             integer_lowerings(),
             movement_lowerings(),
             product_lowerings(),
             quantization_lowerings(),
             reduction_lowerings(),
             resampling_lowerings(),
             signal_lowerings(),
             tree_lowerings(),
         }) {
      for (const LoweringRow& entry : table) all.emplace(entry.op, entry);
    }
    return all;
  }();
  const auto found = rows.find(op.name());
  if (found == rows.end()) unsupported("the CPU has no kernel for {}", op.name());
  found->second.lower(op, node);
}

}  // namespace forerun::cpu
