#include "import/torch/script/attributes.h"

#include <algorithm>

#include "graph/arrange.h"
#include "import/torch/script/literals.h"
#include "import/torch/tensors.h"

namespace forerun::import::torch {
namespace {

// The state's tensor for None. PyTorch computes nothing in this type.
const Type none_type{DType::uint64, Shape{0}};

Tensor none_tensor() { return {none_type.dtype, *none_type.shape}; }

bool names_number(const Expression& type) {
  return type.is_global("int") || type.is_global("float") || type.is_global("bool");
}

}  // namespace

ModuleAttributes::ModuleAttributes(Trace& trace, Interpreter& interpreter)
    : trace_(trace), code_(interpreter.code()) {
  collect(interpreter.module(), "", 0);
}

void ModuleAttributes::collect(const Item& object, const std::string& prefix, int depth) {
  check_depth(depth);
  Compound& owner = object.as_compound();
  if (std::exchange(seen_[&owner], true)) return;
  for (size_t index = 0; index < owner.keys.size(); ++index) {
    const Item& item = owner.items[index];
    const std::string path = prefix + owner.keys[index].as_text();
    trace_.heap.spend(path.size() / 16);
    if (item.is(Item::object)) collect(item, path + '.', depth + 1);
    attributes_.push_back({path, &owner, index, item});
  }
}

bool ModuleAttributes::note(const Heap::Changes& changes, std::vector<Change>& noted) {
  std::unordered_map<const Compound*, const Content*> contents;
  for (const auto& [compound, content] : changes) contents[compound] = &content;
  const auto is_written = [&](const Item& item) {
    return item.is(Item::tensor) && contents.contains(&item.as_view().storage);
  };
  bool is_new = false;
  for (size_t place = 0; place < size(); ++place) {
    const auto& [path, owner, index, initial] = attributes_[place];
    const Item& held = owner->items[index];
    const bool is_container = held.is_compound() && !held.is(Item::object);
    const auto changed = contents.find(owner);
    Change change = Change::kept;
    if (is_written(held) || (is_container && std::ranges::any_of(held.items(), is_written))) {
      change = Change::written;
    }
    if ((changed != contents.end() && !changed->second->items.at(index).is_same(held)) ||
        (is_container && contents.contains(&held.as_compound()))) {
      change = Change::replaced;
    }
    is_new = is_new || change > noted[place];
    noted[place] = std::max(noted[place], change);
  }
  return is_new;
}

ModuleAttributes::Layout ModuleAttributes::layout_of(const Attribute& attribute) {
  const Item& initial = attribute.initial;
  Layout layout{initial.is(Item::list) || initial.is(Item::dict)};
  if (initial.is(Item::text) || (layout.is_list && initial.items().empty()))
    return {false, {true}, true};
  if (!initial.is(Item::none)) {
    for (const Item& part : layout.is_list ? initial.items() : Items{initial}) {
      layout.are_numbers.push_back(part.is_number());
    }
    return layout;
  }
  const Code::Class* owner = code_.find_class(std::string(attribute.owner->type));
  const std::string& name = attribute.owner->keys[attribute.index].as_text();
  const std::optional<Declaration> member = owner ? code_.find_member(*owner, name) : std::nullopt;
  if (!member || member->type.operands.size() != 2) return {false, {false}};
  const Expression& type = member->type.operands[1];
  if (type.is_global("Tensor") || names_number(type)) return {false, {names_number(type)}};
  if (type.kind != Expression::subscript || type.head() != "Tuple") return {false, {true}, true};
  for (const Expression& part : std::span(type.operands).subspan(1)) {
    layout.are_numbers.push_back(names_number(part));
  }
  layout.is_list = true;
  return layout;
}

Value ModuleAttributes::encoded(const Attribute& attribute) {
  const Item& held = attribute.owner->items[attribute.index];
  Values causes;
  collect_unknowns(trace_, held, causes);
  try {
    return causes.empty() ? trace_.builder().integers(encode_literal(trace_, held)) : causes[0];
  } catch (const Error& error) {
    throw error.within(fmt::format(R"(a call changes the attribute "{}")", attribute.path));
  }
}

Items ModuleAttributes::parts_of(const Attribute& attribute, const Layout& layout) {
  const Item& held = attribute.owner->items[attribute.index];
  const size_t count = layout.are_numbers.size();
  const bool is_spread = layout.is_list && held.is_compound() && !held.as_compound().opaque;
  const Items parts = is_spread ? held.items() : Items(count, held);
  const auto is_kept = [](const Item& part) {
    return part.is_number() || part.is(Item::tensor) || part.is(Item::none) ||
           part.is(Item::unknown);
  };
  if (parts.size() != count || !std::ranges::all_of(parts, is_kept)) {
    unsupported(
        R"(a call changes the attribute "{}" to {}; state may be a tensor, a number, None, )"
        "or a fixed number of these",
        attribute.path, held);
  }
  return parts;
}

std::vector<Program::State> ModuleAttributes::slots(const std::vector<Change>& state) {
  const Values values = get(state);
  std::vector<Program::State> slots;
  for (size_t place = 0; place < size(); ++place) {
    if (state[place] == Change::kept) continue;
    const Layout layout = layout_of(attributes_[place]);
    for (size_t part = 0; part < layout.are_numbers.size(); ++part) {
      const std::string name =
          attributes_[place].path + (layout.is_list ? fmt::format(".{}", part) : "");
      slots.push_back({name, values[slots.size()].tensor(), layout.are_numbers[part]});
    }
  }
  return slots;
}

void ModuleAttributes::set(const std::vector<Change>& state, std::span<const Value> values) {
  Heap& heap = trace_.heap;
  const Value* next = values.data();
  for (size_t place = 0; place < size(); ++place) {
    if (state[place] == Change::kept) continue;
    const Attribute& attribute = attributes_[place];
    const Layout layout = layout_of(attribute);
    Item& held = attribute.owner->items[attribute.index];
    if (layout.is_literal) {
      if (!values.empty()) trace_.fix(shape_of(*next));
      held = values.empty() ? trace_.unknown({}, nullptr, true)
                            : decode_literal(heap, trace_.fix(*next++));
      continue;
    }
    Items parts = parts_of(attribute, layout);
    for (size_t index = 0; index < parts.size(); ++index) {
      Item& part = parts[index];
      // Other attributes may hold the same tensor.
      const bool in_place = state[place] == Change::written && part.is(Item::tensor);
      if (values.empty()) {
        const Item unknown = trace_.unknown({}, part.view(), part.may_be_none());
        (in_place ? part.as_view().storage.items[0] : part) = unknown;
        continue;
      }
      const Value value = *next++;
      if (in_place) {
        part.as_view().storage.items[0] = Item::of_value(part.as_view().value = value);
      } else if (value.dtype() == none_type.dtype) {
        part = Item(Item::none);
      } else {
        part = layout.are_numbers[index] ? Item::of_number(value) : heap.tensor(value);
      }
    }
    if (!layout.is_list ||
        (attribute.initial.is(Item::none) && !parts.empty() && parts[0].may_be_none())) {
      held = parts[0];
    } else if (held.is_compound()) {
      held.as_compound().items = parts;
    } else {
      held = heap.list(parts);
    }
  }
}

Values ModuleAttributes::get(const std::vector<Change>& state) {
  Values values;
  for (size_t place = 0; place < size(); ++place) {
    if (state[place] == Change::kept) continue;
    const Layout layout = layout_of(attributes_[place]);
    if (layout.is_literal) {
      values.push_back(encoded(attributes_[place]));
      continue;
    }
    for (const Item& part : parts_of(attributes_[place], layout)) {
      values.push_back(part.is(Item::none) ? trace_.builder().constant(none_tensor())
                                           : output_value(trace_, part));
    }
  }
  return values;
}

}  // namespace forerun::import::torch
