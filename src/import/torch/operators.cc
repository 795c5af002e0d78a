#include "import/torch/operators.h"

#include <algorithm>

#include "graph/arithmetic.h"
#include "graph/ops/control.h"
#include "import/common/custom.h"

namespace forerun::import::torch {
namespace {

constexpr std::string_view storage_parameters =
    "layout device pin_memory memory_format non_blocking requires_grad implicit generator";

// Other names of the same operators.
constexpr std::pair<std::string_view, std::string_view> synonyms[] = {
    {"FloatImplicit", "Float"},
    {"IntImplicit", "Int"},
    {"ScalarImplicit", "item"},
    {"_adaptive_avg_pool2d", "adaptive_avg_pool2d"},
    {"_adaptive_avg_pool3d", "adaptive_avg_pool3d"},
    {"_cdist_forward", "cdist"},
    {"_conj", "conj"},
    {"_embedding_bag", "embedding_bag"},
    {"_embedding_bag_forward_only", "embedding_bag"},
    {"_index_put_impl", "index_put"},
    {"_local_scalar_dense", "item"},
    {"_pdist_forward", "pdist"},
    {"_unsafe_index", "index"},
    {"_unsafe_index_put", "index_put"},
    {"_unique", "_unique2"},
    {"absolute", "abs"},
    {"arccosh", "acosh"},
    {"arcsinh", "asinh"},
    {"arctanh", "atanh"},
    {"native_channel_shuffle", "channel_shuffle"},
    {"row_stack", "vstack"},
    {"special_erfc", "erfc"},
    {"special_log1p", "log1p"},
    {"special_logit", "logit"},
    {"special_sinc", "sinc"},
    {"special_xlogy", "xlogy"},
    {"vdot", "dot"},
    {"arccos", "acos"},
    {"arcsin", "asin"},
    {"arctan", "atan"},
    {"arctan2", "atan2"},
    {"argwhere", "nonzero"},
    {"broadcast_to", "expand"},
    {"clip", "clamp"},
    {"concat", "cat"},
    {"concatenate", "cat"},
    {"divide", "div"},
    {"fix", "trunc"},
    {"ger", "outer"},
    {"greater", "gt"},
    {"greater_equal", "ge"},
    {"grid_sampler_2d", "grid_sampler"},
    {"grid_sampler_3d", "grid_sampler"},
    {"is_nonzero", "Bool"},
    {"less", "lt"},
    {"less_equal", "le"},
    {"linalg_matmul", "matmul"},
    {"moveaxis", "movedim"},
    {"multiply", "mul"},
    {"negative", "neg"},
    {"not_equal", "ne"},
    {"prim::shape", "size"},
    {"sgn", "sign"},
    {"special_erf", "erf"},
    {"special_expit", "sigmoid"},
    {"subtract", "sub"},
    {"swapaxes", "transpose"},
    {"swapdims", "transpose"},
    {"sym_numel", "numel"},
    {"sym_size", "size"},
    {"sym_stride", "stride"},
    {"true_divide", "div"},
    {"unsafe_chunk", "chunk"},
    {"unsafe_split", "split"},
    {"unsafe_split_with_sizes", "split_with_sizes"},
};

const OperatorTable<Operator>& tensor_table() {
  static const OperatorTable<Operator> table{
      activation_operators(), arithmetic_operators(),    arrangement_operators(),
      attention_operators(),  convolution_operators(),   creation_operators(),
      indexing_operators(),   normalization_operators(), pooling_operators(),
      product_operators(),    property_operators(),      quantization_operators(),
      recurrent_operators(),  reduction_operators(),     resampling_operators(),
      scatter_operators(),    signal_operators(),        sorting_operators(),
      view_operators()};
  return table;
}

const OperatorTable<Operator>& python_table() {
  static const OperatorTable<Operator> table{container_operators(), number_operators()};
  return table;
}

const Operator* find_on_tensors(std::string_view name) {
  for (const auto& [other, ours] : synonyms) {
    if (name == other) return tensor_table().find(ours);
  }
  return tensor_table().find(name);
}

std::string qualified(std::string_view name) {
  return (name.find("::") == std::string::npos ? "aten::" : "") + std::string(name);
}

// The operator that a name asks for, and what becomes of its result.
struct Choice {
  const Operator* row = nullptr;
  bool writes = false;  // To the first argument.
  bool copies = false;  // It is the `_copy` form of a view.
};

Choice choose(std::string_view name, const std::vector<Argument>& arguments) {
  const bool on_tensors = std::ranges::any_of(arguments, [](const Argument& argument) {
    return argument.item.is(Item::tensor) || argument.item.is(Item::complex) ||
           argument.item.is(Item::unknown);
  });
  const Operator* on_python = python_table().find(name);
  const Operator* row = find_on_tensors(name);
  const bool extends_list =
      name == "add_" && !arguments.empty() && arguments[0].item.is(Item::list);
  const bool is_tensors_own = row != nullptr || (name == "add_" && !extends_list);
  if (on_python != nullptr && !(on_tensors && is_tensors_own)) return {on_python};
  if (row != nullptr) return {row};
  const auto without = [&](size_t front, size_t back) {
    return name.substr(front, name.size() - front - back);
  };
  if (name.starts_with("__i") && name.size() > 5) {
    return {find_on_tensors("__" + std::string(without(3, 0))), true};
  }
  if (name.ends_with('_')) {
    const Operator* functional = find_on_tensors(std::string(name) + "functional");
    return {functional != nullptr ? functional : find_on_tensors(without(0, 1)), true};
  }
  return {name.ends_with("_copy") ? find_on_tensors(without(0, 5)) : nullptr, false, true};
}

Items bind(const Operator& row, const std::vector<Argument>& arguments, Item& out) {
  const auto count = std::ranges::count(row.parameters, ' ') + 1;
  Items slots;
  int position = 0;
  for (const auto& [item, name, is_keyword] : arguments) {
    int slot = name.empty() ? -1 : find_parameter(row.parameters, name);
    if (slot < 0 && find_parameter(storage_parameters, name) >= 0) continue;
    // Overloads give one position several names.
    if (!is_keyword && name != "out" && slot <= position) slot = position++;
    if (name == "out") {
      out = item;
    } else if (slot >= 0 && (slot < count || row.parameters.ends_with("..."))) {
      if (slot >= std::ssize(slots)) slots.resize(slot + 1);
      slots[slot] = item;
    } else if (item.is_given()) {
      unsupported("the argument {} is not supported", name.empty() ? std::to_string(slot) : name);
    }
  }
  return slots;
}

Item lower(Trace& trace, const Operator& row, const Items& arguments) {
  Heap& heap = trace.heap;
  const Item self = arguments.empty() ? Item() : arguments[0];
  if (self.is(Item::complex) && (row.traits & (aliases | linear)) != 0) {
    Items parts, own = arguments;
    for (const Item& part : self.items()) {
      own[0] = part;
      parts.push_back(lower(trace, row, own));
      parts.back().as_view();
    }
    return heap.compound(Item::complex, parts);
  }

  Call call(trace, row.parameters, arguments);
  const Result result = row.lower(call);
  if (result.item) return *result.item;
  const View* source = self.is(Item::tensor) ? self.view() : nullptr;
  Items tensors;
  for (const Value value : result.values) {
    if (!value) {
      tensors.emplace_back(Item::none);
    } else if (source != nullptr && source->grid && (row.traits & quantizes) == 0 &&
               is_float(value.dtype())) {
      tensors.push_back(quantized_tensor(trace, *source->grid, value));
    } else {
      View& view = tensors.emplace_back(heap.tensor(value)).as_view();
      view.is_permuted =
          source != nullptr && source->is_permuted && (row.traits & keeps_layout) != 0;
      view.is_dense = !view.is_permuted;
    }
  }
  return result.is_list ? heap.list(std::move(tensors)) : tensors[0];
}

void assign(Trace& trace, const Item& target, const Item& source) {
  const Value value = cast(read(trace, source), read(trace, target).dtype());
  if (!target.as_view().value.shape().admits(value.shape())) {
    invalid("{} cannot be written to {}", value.type(), target.as_view().value.type());
  }
  if (value != read(trace, target)) write(trace, target, Item::of_value(value));
}

Item copied(Trace& trace, const Item& item) {
  if (!item.is(Item::list)) return trace.heap.tensor(read(trace, item));
  Items copies;
  for (const Item& part : item.items()) copies.push_back(trace.heap.tensor(read(trace, part)));
  return trace.heap.list(std::move(copies));
}

Item apply_row(Trace& trace, const Choice& choice, const std::vector<Argument>& arguments) {
  Item target;
  const Items slots = bind(*choice.row, arguments, target);
  const Item result = lower(trace, *choice.row, slots);
  if (choice.copies) return copied(trace, result);
  // `squeeze_` and its kin change how a tensor is seen, and not what it holds.
  if (choice.writes && (choice.row->traits & aliases) == 0 && !slots.empty()) target = slots[0];
  if (!target.is_given()) return result;
  assign(trace, target, result);
  return target;
}

// Tensors are the operands, and the other arguments the attributes.
Item apply_supplied(Trace& trace, const CustomOperator& custom, const Invocation& invocation) {
  CustomLayer layer;
  Values operands;
  for (size_t index = 0; index < invocation.arguments.size(); ++index) {
    const auto& [item, name, is_keyword] = invocation.arguments[index];
    CustomLayer::Attribute attribute{name.empty() ? std::to_string(index) : std::string(name)};
    for (const Item& part : item.is(Item::list) ? item.items() : Items{item}) {
      if (part.is(Item::tensor)) operands.push_back(read(trace, part));
      if (part.is(Item::text)) attribute.text = part.as_text();
      if (part.is_number()) attribute.numbers.push_back(trace.fix(part).as_real());
    }
    if (item.is(Item::text) || !attribute.numbers.empty()) layer.attributes.push_back(attribute);
  }
  Items results;
  for (const Value value :
       apply_custom(custom, layer, trace.builder(), operands, invocation.result_count)) {
    results.push_back(trace.heap.tensor(value));
  }
  return results.size() == 1 ? results[0] : trace.heap.list(results);
}

}  // namespace

Item invoke(Trace& trace, const Invocation& invocation) {
  const std::vector<Argument>& arguments = invocation.arguments;
  const Layer layer{invocation.layer, qualified(invocation.name)};
  const CustomOperator* custom = find_custom(trace.translator.options(), {layer.kind});
  const Choice choice = custom != nullptr ? Choice() : choose(invocation.name, arguments);
  const unsigned traits = choice.row != nullptr ? choice.row->traits : 0U;
  const Item self = arguments.empty() ? Item() : arguments[0].item;

  constexpr size_t operator_units = 16;
  trace.heap.spend(operator_units);
  Values causes;
  if ((traits & structural) == 0) {
    for (const Argument& argument : arguments) collect_unknowns(trace, argument.item, causes);
  }
  // A survey does not know that a run gets here, and leaves the complaint to the run.
  const bool is_silent = trace.is_survey && trace.uncertainty > 0;
  Item result;
  Values placeholders;
  if (choice.row == nullptr && custom == nullptr && !is_silent) {
    placeholders = trace.translator.unknown_layer(layer, causes, 1);
  } else {
    placeholders = trace.translator.layer(layer, causes, 1, [&] {
      if (!causes.empty() || (choice.row == nullptr && trace.is_survey)) {
        return Values{trace.unknown(causes).value()};
      }
      result = custom != nullptr ? apply_supplied(trace, *custom, invocation)
                                 : apply_row(trace, choice, arguments);
      return Values();
    });
  }
  if (placeholders.empty()) return result;
  // A loop would run into a limit again and again.
  const std::optional<Error>& cause = placeholders[0].op<op::Refused>()->cause;
  if (cause && cause->kind() == Error::Kind::limit) throw Error(*cause);

  const bool shares = (traits & (aliases | converts)) != 0 || choice.writes;
  result = Item::of_unknown(placeholders[0], shares ? self.view() : nullptr);
  if (is_silent && causes.empty()) result = trace.unknown({}, result.view());
  if (choice.writes && (traits & aliases) == 0 && self.view() != nullptr) {
    write(trace, self, result);
  }
  for (const Argument& argument : arguments) {
    if (argument.name == "out" && argument.item.view() != nullptr)
      write(trace, argument.item, result);
  }
  // What an operator on a list would have done to it is not known either.
  if ((traits & structural) != 0 && self.is_compound()) {
    trace.heap.change(self.as_compound()).opaque = result.value();
  }
  return result;
}

std::vector<std::string> operator_names() {
  std::vector<std::string> names;
  for (const Operator* row : tensor_table().rows()) names.push_back(qualified(row->name));
  for (const auto& [other, ours] : synonyms) names.push_back(qualified(other));
  return names;
}

}  // namespace forerun::import::torch
