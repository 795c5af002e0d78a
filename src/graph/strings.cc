#include "graph/strings.h"

#include <algorithm>

#include "graph/ops/control.h"
#include "graph/ops/elementwise.h"
#include "graph/ops/indexing.h"
#include "graph/ops/movement.h"
#include "graph/ops/text/strings.h"

namespace forerun {
namespace {

bool is_string(Value value) { return value && value.dtype() == DType::string; }

bool only_moves(const Op& op) {
  if (const auto* map = op.as<op::Map>()) return map->function.kind == Function::select;
  if (const auto* scatter = op.as<op::ScatterNd>()) return scatter->combine == Function::identity;
  if (const auto* scatter = op.as<op::ScatterElements>()) {
    return scatter->combine == Function::identity;
  }
  return op.is_one_of<op::Broadcast, op::Check, op::Concat, op::Deferred, op::DynamicSlice,
                      op::DynamicUpdate, op::Gather, op::GatherElements, op::GatherNd, op::Pad,
                      op::ShapeOf, op::Slice, op::Tile, op::Transpose>();
}

// The op with numbers for the strings among its results, where it states their types.
Op on_numbers(const Op& op) {
  if (!op.is<op::Deferred>()) return op;
  op::Deferred deferred = *op.as<op::Deferred>();
  for (Type& type : deferred.results) {
    if (type.dtype == DType::string) type.dtype = DType::int64;
  }
  return deferred;
}

Values move_numbers(Builder& builder, const Op& op, Values operands) {
  std::vector<const ValueInfo*> infos;
  for (const Value operand : operands) infos.push_back(operand ? &operand.info() : nullptr);
  const Types types = op.infer(Operands(infos));

  Values strings;
  std::ranges::copy_if(operands, std::back_inserter(strings), is_string);
  const Values numbers = builder.add(op::NumberStrings{}, strings);
  auto next = numbers.begin();
  for (Value& operand : operands) {
    if (is_string(operand)) operand = *next++;
  }
  Values results = builder.add(on_numbers(op), operands);
  strings.insert(strings.begin(), Value());
  for (size_t index = 0; index < results.size(); ++index) {
    if (types[index].dtype != DType::string) continue;
    strings[0] = results[index];
    results[index] = apply(op::TakeStrings{}, strings);
  }
  return results;
}

}  // namespace

bool involves_strings(const Op& op, const Values& operands) {
  // Any other op that is never folded is a placeholder, which no model that runs still has.
  if (op.hosted() || (op.folding() == Folding::never && !only_moves(op))) return false;
  const auto* cast = op.as<op::Cast>();
  return (cast != nullptr && cast->to == DType::string) || std::ranges::any_of(operands, is_string);
}

Values add_on_strings(Builder& builder, const Op& op, const Values& operands) {
  if (only_moves(op)) return move_numbers(builder, op, operands);
  if (op.is_one_of<op::Reshape, op::Squeeze, op::Unsqueeze>()) {
    return builder.add(op::ReshapeStrings{{}, op}, operands);
  }
  if (const auto* cast = op.as<op::Cast>()) {
    if (cast->to != DType::string) return builder.add(op::ParseNumbers{.to = cast->to}, operands);
    return is_string(operands[0]) ? operands : builder.add(op::FormatNumbers{}, operands);
  }
  const auto* map = op.as<op::Map>();
  if (map == nullptr) unsupported("{} takes numbers, and is given strings", op.name());
  const Function& function = map->function;
  if (function.kind == Function::identity) return operands;
  if (function.kind == Function::add) return builder.add(op::JoinStrings{}, operands);
  if (!function.compares()) unsupported("{} takes numbers, and is given strings", function.kind);
  return builder.add(op::CompareStrings{.comparison = function.kind}, operands);
}

}  // namespace forerun
