// Lets what follows a concatenation of channels fold into the layers that give its parts.
#pragma once

#include "graph/ops/movement.h"
#include "graph/rewrite.h"
#include "passes/fuse/weighted.h"

namespace forerun::passes {

// The concatenation that gives `joined`, with `fold(part, first channel)` for each part. It gives
// none unless each is a linear layer that nothing else reads, and `fold` gives a value for it.
inline Value fold_into_parts(const Site& site, Value joined,
                             FunctionRef<Value(Value, int64_t)> fold) {
  const auto* concat = joined.op<op::Concat>();
  if (concat == nullptr || !site.used_once(joined) || !joined.has_rank() ||
      normalize_axis(concat->axis, joined.rank()) != joined.rank() - 1) {
    return {};
  }
  Values parts;
  for (int64_t first = 0; parts.size() < joined.producer()->inputs.size();) {
    const Value part = joined.operand(parts.size());
    const std::optional<Weighted> layer = Weighted::of(part);
    if (!layer || !layer->is_linear() || !site.used_once(part) || part.extent(-1) == Shape::free)
      return {};
    parts.push_back(fold(part, first));
    if (!parts.back()) return {};
    first += part.extent(-1);
  }
  site.builder.set_layer(joined.producer()->layer);
  return apply(*concat, parts);
}

}  // namespace forerun::passes
