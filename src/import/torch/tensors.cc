#include "import/torch/tensors.h"

#include <algorithm>
#include <numeric>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/common/ops/lookup.h"

namespace forerun::import::torch {
namespace {

constexpr int longest_chain = 2048;

bool is_strided(const Tensor& places, bool contiguous) {
  const std::span<const int64_t> place = places.values<int64_t>();
  if (place.size() < 2) return true;
  const Strides steps = row_major_strides(places.shape());
  for (int64_t index = 1; index < std::ssize(place); ++index) {
    int axis = 0;
    while (index % steps[axis] != 0) ++axis;
    const int64_t step = steps[axis];
    if (place[index] - place[index - step] != (contiguous ? step : place[step] - place[0])) {
      return false;
    }
  }
  return true;
}

void decide_sharing(Trace& trace, View& view);

// Where each element lies in its storage.
Value places_of(Trace& trace, View& view) {
  decide_sharing(trace, view);
  return view.parent == nullptr ? positions_in(view.value)
                                : view.read(places_of(trace, *view.parent));
}

// Whether `reshape` and `contiguous` copy depends on strides. It matters only once something is
// written, and is then read off the places of the elements.
void decide_sharing(Trace& trace, View& view) {
  if (view.sharing == View::always) return;
  const std::optional<Tensor> places =
      trace.guards.foresee(view.read(places_of(trace, *view.parent)));
  if (!places) {
    unsupported(
        "a tensor is written in place, and the data decides whether it is a view or a copy");
  }
  trace.guards.settle(equal(shape_of(view.parent_value), 1));
  if (!is_strided(*places, view.sharing == View::if_contiguous)) view.parent = nullptr;
  view.sharing = View::always;
}

Value current(Trace& trace, View& view) {
  if (view.parent == nullptr) return view.storage.items[0].value();
  const Value whole = current(trace, *view.parent);
  if (whole == view.parent_value) return view.value;
  decide_sharing(trace, view);
  if (view.parent == nullptr) return view.value;
  view.parent_value = whole;
  return view.value = view.read(whole);
}

Value scatter_part(const Read& read, Value whole, Value part) {
  const auto flat = [](Value x) { return reshape(x, Ints{-1}); };
  const Value places = flat(read(positions_in(whole)));
  return reshape(apply(op::ScatterElements{}, {flat(whole), places, flat(part)}), shape_of(whole));
}

void store(Trace& trace, View& root, const Item& content) {
  trace.heap.change(root.storage).items[0] = content;
  if (trace.is_survey) return;
  for (View* rival : root.rivals) {
    trace.heap.change(rival->storage).items[0] = trace.refusal(
        {Error::Kind::unsupported,
         "a tensor is written in place, and the data decides which other tensors share its "
         "storage; write to a clone()"});
  }
}

void write_value(Trace& trace, View& view, Value part) {
  decide_sharing(trace, view);
  if (view.parent == nullptr) return store(trace, view, Item::of_value(part));
  const Value before = current(trace, *view.parent);
  const Value whole = view.write ? view.write(before, part) : scatter_part(view.read, before, part);
  write_value(trace, *view.parent, whole);
  view.value = part;
  view.parent_value = whole;
}

}  // namespace

View& root_of(View& view) {
  View* root = &view;
  while (root->parent != nullptr) root = root->parent;
  return *root;
}

Value read(Trace& trace, const Item& tensor) {
  trace.heap.spend(tensor.as_view().depth / 16);
  return current(trace, tensor.as_view());
}

void write(Trace& trace, const Item& target, const Item& content) {
  if (target.is(Item::unknown) && target.view() == nullptr) return;
  View& view = target.is(Item::unknown) ? *target.view() : target.as_view();
  if (!content.is(Item::unknown)) return write_value(trace, view, content.value());
  store(trace, root_of(view), Item::of_unknown(content.value()));
}

Item view_of(Trace& trace, const Item& parent, Read read, Write write) {
  View& base = parent.as_view();
  if (base.depth == longest_chain) {
    fail(Error::Kind::limit, "a tensor is a view of more than {} others", longest_chain);
  }
  const Value whole = current(trace, base);
  const Item result = trace.heap.tensor(read(whole));
  View& view = result.as_view();
  view.parent = &base;
  view.parent_value = whole;
  view.read = std::move(read);
  view.write = std::move(write);
  view.depth = base.depth + 1;
  view.is_dense = false;
  view.is_permuted = base.is_permuted;
  view.grid = base.grid;
  return result;
}

Item reshaped(Trace& trace, const Item& parent, Read read, View::Sharing sharing) {
  const View& base = parent.as_view();
  const Item result = view_of(trace, parent, std::move(read), [](Value whole, Value part) {
    return part.type() == whole.type() && part.rank() < 2 ? part : reshape(part, shape_of(whole));
  });
  View& view = result.as_view();
  view.is_dense = base.is_dense;
  if (sharing == View::always || base.is_dense) return result;
  view.is_permuted = false;
  // What is computed from a permuted tensor is permuted too, in a way that no view records.
  if (root_of(view).is_permuted) {
    view.parent = nullptr;
    view.is_dense = true;
  } else {
    view.sharing = sharing;
  }
  return result;
}

void collect_unknowns(Trace& trace, const Item& item, Values& causes, int depth) {
  check_depth(depth);
  trace.heap.spend(1);
  if (item.is(Item::unknown)) {
    causes.push_back(item.value());
  } else if (item.is(Item::tensor)) {
    const Item& content = root_of(item.as_view()).storage.items[0];
    if (content.is(Item::unknown)) causes.push_back(content.value());
  } else if (item.is_compound()) {
    if (item.as_compound().opaque) causes.push_back(item.as_compound().opaque);
    for (const Item& part : item.as_compound().items)
      collect_unknowns(trace, part, causes, depth + 1);
  }
}

Value positions_in(Value x) {
  return reshape(count_up(reduce_all(Reduction::product, shape_of(x))), shape_of(x));
}

Value strided(Value flat, const Ints& sizes, const Ints& strides, int64_t offset) {
  const auto is_negative = [](int64_t number) { return number < 0; };
  if (sizes.size() != strides.size() || std::ranges::any_of(sizes, is_negative) ||
      std::ranges::any_of(strides, is_negative) || offset < 0) {
    invalid("a tensor has the sizes {}, the strides {} and the offset {}", list_text(sizes),
            list_text(strides), offset);
  }
  Builder& builder = flat.builder();
  const int rank = Shape(sizes).rank();
  if (Shape(sizes).count() == 0) return reshape(slice(flat, 0, 0, 0), builder.integers(sizes));

  Ints order(rank), stored(rank), back(rank);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t axis) { return strides[axis]; });
  int64_t span = 1;
  bool is_dense = true;
  for (int place = rank - 1; place >= 0; --place) {
    const int64_t axis = order[place];
    is_dense = is_dense && (sizes[axis] == 1 || strides[axis] == span);
    span = checked_add(span, checked_multiply(sizes[axis] - 1, strides[axis]));
    stored[place] = sizes[axis];
    back[axis] = place;
  }
  const int64_t end = checked_add(offset, span);
  if (flat.extent(0) != Shape::free && end > flat.extent(0)) {
    invalid("a tensor reaches element {} of a storage of {}", end, flat.extent(0));
  }
  if (span != flat.extent(0)) flat = slice(flat, 0, offset, end);
  if (is_dense) return transpose(reshape(flat, builder.integers(stored)), back);

  Value places = builder.scalar(DType::int64, 0);
  for (int axis = 0; axis < rank; ++axis) {
    places = unsqueeze(places, {-1}) +
             count_up(builder.integers({sizes[axis]})) * builder.integers({strides[axis]});
  }
  return gather(flat, places);
}

Value round_to(const Grid& grid, Value x) {
  const Value scale = x.builder().scalar(DType::float32, grid.scale);
  const Value zero_point = x.builder().scalar(grid.dtype, static_cast<double>(grid.zero_point));
  const Value levels = apply(op::Quantize{}, {cast(x, DType::float32), scale, zero_point});
  return apply(op::Dequantize{}, {levels, scale, zero_point});
}

Item quantized_tensor(Trace& trace, const Grid& grid, Value x) {
  const Item result = trace.heap.tensor(round_to(grid, x));
  result.as_view().grid = grid;
  return result;
}

}  // namespace forerun::import::torch
