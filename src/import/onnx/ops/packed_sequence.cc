#include "import/onnx/ops/packed_sequence.h"

#include <algorithm>
#include <cstring>

#include "core/fail.h"
#include "core/numbers.h"

namespace forerun::import::onnx {
namespace {

using Words = std::span<const int64_t>;

const Type packed_type{DType::int64, Shape{Shape::free}};

// An item where it lies. Only these ops make packed sequences, so their words can be trusted.
struct Item {
  Shape shape;
  const std::byte* bytes;
};

int64_t words_for(const Shape& shape, DType dtype) {
  return divide_up(static_cast<int64_t>(Type{dtype, shape}.byte_count()), sizeof(int64_t));
}

std::vector<Item> unpack(const Tensor& packed, DType dtype) {
  std::vector<Item> items;
  for (Words rest = packed.values<int64_t>(); !rest.empty();) {
    const Shape shape(rest.subspan(1, rest[0]));
    rest = rest.subspan(1 + shape.rank());
    items.push_back({shape, std::as_bytes(rest).data()});
    rest = rest.subspan(words_for(shape, dtype));
  }
  return items;
}

// `fill` is given the number of each item and the room for its bytes.
template <class Fill>
Tensor pack(const std::vector<Shape>& shapes, DType dtype, const Fill& fill) {
  int64_t total = 0;
  for (const Shape& shape : shapes) total += 1 + shape.rank() + words_for(shape, dtype);
  Tensor packed = Tensor::zeros(DType::int64, {total});
  int64_t* next = packed.values<int64_t>().data();
  for (size_t index = 0; index < shapes.size(); ++index) {
    *next = shapes[index].rank();
    next = std::copy(shapes[index].begin(), shapes[index].end(), next + 1);
    fill(index, reinterpret_cast<std::byte*>(next));
    next += words_for(shapes[index], dtype);
  }
  return packed;
}

// A position, which may count from the back, in [0, last].
int64_t place_of(std::span<const Tensor> in, int64_t length, int64_t last) {
  const int64_t given = in.size() > 1 && in[1].allocated() ? to_integer(in[1]) : last;
  const int64_t place = given < 0 ? given + length : given;
  if (place < 0 || place > last) misuse("a sequence of {} has no position {}", length, given);
  return place;
}

// The bytes of one index of all axes before `axis`.
size_t run_bytes(const Shape& shape, int axis, DType dtype) {
  return static_cast<size_t>(shape.count(axis, shape.rank())) * size_of(dtype);
}

void copy_runs(const std::byte* from, size_t from_step, std::byte* to, size_t to_step, size_t bytes,
               int64_t runs) {
  for (int64_t run = 0; bytes > 0 && run < runs; ++run) {
    std::memcpy(to + run * to_step, from + run * from_step, bytes);
  }
}

}  // namespace

Types SequenceEdit::infer(const Operands& in) const {
  if (in.has(2) && in[2].dtype != dtype) invalid("{} joins a sequence of {}", in[2], dtype);
  if (dtype == DType::string) unsupported("a sequence of strings must have a fixed length");
  return {packed_type};
}

std::vector<Tensor> SequenceEdit::run(std::span<const Tensor> in) const {
  std::vector<Item> items = unpack(in[0], dtype);
  const int64_t length = std::ssize(items);
  if (in.size() > 2) {
    items.insert(items.begin() + place_of(in, length, length),
                 {in[2].shape(), static_cast<const std::byte*>(in[2].data())});
  } else {
    items.erase(items.begin() + place_of(in, length, length - 1));
  }
  std::vector<Shape> shapes(items.size());
  std::ranges::transform(items, shapes.begin(), &Item::shape);
  return {pack(shapes, dtype, [&](size_t index, std::byte* room) {
    std::copy_n(items[index].bytes, run_bytes(shapes[index], 0, dtype), room);
  })};
}

Types SequenceRead::infer(const Operands& in) const {
  return {in.has(1) ? item : Type{DType::int64, Shape{}}};
}

std::vector<Tensor> SequenceRead::run(std::span<const Tensor> in) const {
  const std::vector<Item> items = unpack(in[0], item.dtype);
  const int64_t length = std::ssize(items);
  if (in.size() == 1) return {scalar_tensor(DType::int64, static_cast<double>(length))};
  const Item& found = items[place_of(in, length, length - 1)];
  Tensor result(item.dtype, found.shape);
  std::copy_n(found.bytes, result.byte_count(), static_cast<std::byte*>(result.data()));
  return {result};
}

Types SequenceSplit::infer(const Operands& in) const {
  if (in[0].dtype == DType::string) unsupported("a sequence of strings must have a fixed length");
  return {packed_type};
}

std::vector<Tensor> SequenceSplit::run(std::span<const Tensor> in) const {
  const Tensor& x = in[0];
  const int along = normalize_axis(axis, x.rank());
  const int64_t extent = x.shape()[along];
  Ints sizes = to_integers(in[1]);
  if (in[1].rank() == 0) {
    const int64_t size = sizes[0];
    if (size < 1) misuse("the size of the parts is {}", size);
    sizes.assign(extent / size, size);
    if (extent % size != 0) sizes.push_back(extent % size);
  }
  std::vector<Shape> shapes;
  int64_t total = 0;
  for (const int64_t size : sizes) {
    total = size < 0 ? extent + 1 : checked_add(total, size);
    Shape& shape = shapes.emplace_back(x.shape());
    shape[along] = size;
    if (drops_axis) shape.erase(along);
  }
  if (total != extent) misuse("parts of {} do not make up {}", list_text(sizes), extent);
  const auto* next = static_cast<const std::byte*>(x.data());
  return {pack(shapes, x.dtype(), [&](size_t index, std::byte* room) {
    const size_t bytes = sizes[index] * run_bytes(x.shape(), along + 1, x.dtype());
    copy_runs(next, run_bytes(x.shape(), along, x.dtype()), room, bytes, bytes,
              x.shape().count(0, along));
    next += bytes;
  })};
}

Types SequenceJoin::infer(const Operands& /*in*/) const {
  Type result = item;
  if (!result.shape) return {result};
  const int along = normalize_axis(axis, result.shape->rank() + (new_axis ? 1 : 0));
  if (new_axis) result.shape->insert(along, 1);
  (*result.shape)[along] = Shape::free;
  return {result};
}

std::vector<Tensor> SequenceJoin::run(std::span<const Tensor> in) const {
  std::vector<Item> items = unpack(in[0], item.dtype);
  if (items.empty()) misuse("the sequence to join is empty");
  const int along = normalize_axis(axis, items[0].shape.rank() + (new_axis ? 1 : 0));
  Shape whole = items[0].shape;
  if (new_axis) whole.insert(along, 1);
  whole[along] = Shape::free;
  int64_t total = 0;
  for (Item& each : items) {
    if (new_axis && along <= each.shape.rank()) each.shape.insert(along, 1);
    if (!whole.admits(each.shape)) misuse("items of {} and {} do not join", whole, each.shape);
    total += each.shape[along];
  }
  whole[along] = total;
  Tensor result(item.dtype, whole);
  auto* next = static_cast<std::byte*>(result.data());
  for (const Item& each : items) {
    const size_t bytes = run_bytes(each.shape, along, item.dtype);
    copy_runs(each.bytes, bytes, next, run_bytes(whole, along, item.dtype), bytes,
              whole.count(0, along));
    next += bytes;
  }
  return {result};
}

}  // namespace forerun::import::onnx
