// Expands sparse constants.
//
// Some axes of the tensor are split into blocks, whose inner parts are further axes. Those are all
// put in a traversal order, and each is a level of a tree: a dense level gives every node all of
// its children, and a compressed one lists the children of each node, as CSR does.
#include <algorithm>
#include <cstring>

#include "import/tflite/tensors.h"

namespace forerun::import::tflite {
namespace {

// Zeros cost a file nothing, so there is a bound on how many it may ask for.
constexpr int64_t most_zeros = 1 << 24, most_zeros_per_value = 1024;

struct Level {
  int64_t extent = 0;
  int64_t stride = 0;  // In the dense tensor.
  bool compressed = false;
  Ints segments;  // Node n has the children from segments[n] up to segments[n + 1].
  Ints indices;   // The place of each child along the level's axis.
};

Ints read_list(schema::IndexList type, const void* list) {
  if (list != nullptr) {
    switch (type) {
      case schema::IndexList::IntList:
        return to_ints(static_cast<const schema::IntList*>(list)->values());
      case schema::IndexList::ShortList:
        return to_ints(static_cast<const schema::ShortList*>(list)->values());
      case schema::IndexList::ByteList:
        return to_ints(static_cast<const schema::ByteList*>(list)->values());
      default: break;
    }
  }
  invalid("a compressed sparse level lacks its segments or indices");
}

// The extent and the stride of each level, in traversal order.
std::vector<Level> lay_out(const schema::Sparsity& sparsity, const Shape& shape) {
  const Ints order = to_ints(sparsity.order()), blocked = to_ints(sparsity.blocked_axes());
  const int64_t count = shape.rank() + std::ssize(blocked);
  bool valid = std::ssize(order) == count && length(sparsity.levels()) == count &&
               std::ssize(blocked) <= shape.rank();
  for (int64_t axis = 0; valid && axis < count; ++axis) {
    valid = std::count(order.begin(), order.end(), axis) == 1;
  }
  if (!valid) {
    invalid("the sparse order {} and its {} levels do not fit the shape {} with {} blocked axes",
            list_text(order), length(sparsity.levels()), shape, blocked.size());
  }

  std::vector<Level> axes;
  const Strides strides = row_major_strides(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) axes.push_back({shape[axis], strides[axis]});
  for (const int64_t axis : blocked) {
    const auto level = std::find(order.begin(), order.end(), std::ssize(axes)) - order.begin();
    const int64_t block = sparsity.levels()->Get(level)->extent();
    if (axis < 0 || axis >= shape.rank() || block < 1 || axes[axis].extent % block != 0) {
      invalid("sparse blocks of {} do not divide axis {} of {}", block, axis, shape);
    }
    axes.push_back({block, axes[axis].stride});
    axes[axis].extent /= block;
    axes[axis].stride = checked_multiply(axes[axis].stride, block);
  }
  std::vector<Level> levels;
  for (const int64_t axis : order) levels.push_back(axes[axis]);
  return levels;
}

// Reads and checks a level below `nodes` nodes, and gives the number of their children.
int64_t read_level(const schema::Level& record, int64_t nodes, Level& level) {
  if (record.format() == schema::LevelFormat::DENSE) {
    if (record.extent() != level.extent) {
      invalid("a dense sparse level has extent {}, expected {}", record.extent(), level.extent);
    }
    return checked_multiply(nodes, level.extent);
  }
  if (record.format() != schema::LevelFormat::COMPRESSED) {
    unsupported("sparse format {}", static_cast<int>(record.format()));
  }
  level.compressed = true;
  level.segments = read_list(record.segments_type(), record.segments());
  level.indices = read_list(record.indices_type(), record.indices());
  if (std::ssize(level.segments) != nodes + 1 || level.segments.front() != 0 ||
      level.segments.back() != std::ssize(level.indices) ||
      !std::is_sorted(level.segments.begin(), level.segments.end())) {
    invalid("{} sparse segment bounds do not divide {} indices among {} rows",
            level.segments.size(), level.indices.size(), nodes);
  }
  for (const int64_t index : level.indices) {
    if (index < 0 || index >= level.extent) {
      invalid("sparse index {} is out of range for an axis of {}", index, level.extent);
    }
  }
  return std::ssize(level.indices);
}

void scatter(std::span<const Level> levels, int64_t node, const std::byte* values, size_t size,
             std::byte* to) {
  if (levels.empty()) {
    std::memcpy(to, values + node * size, size);
    return;
  }
  const Level& level = levels.front();
  const int64_t first = level.compressed ? level.segments[node] : node * level.extent;
  const int64_t end = level.compressed ? level.segments[node + 1] : first + level.extent;
  for (int64_t child = first; child < end; ++child) {
    const int64_t index = level.compressed ? level.indices[child] : child - first;
    scatter(levels.subspan(1), child, values, size, to + index * level.stride * size);
  }
}

}  // namespace

Tensor densify(const schema::Sparsity& sparsity, const Shape& shape, const Tensor& values) {
  std::vector<Level> levels = lay_out(sparsity, shape);
  int64_t nodes = 1;
  for (size_t level = 0; level < levels.size(); ++level) {
    nodes = read_level(*sparsity.levels()->Get(level), nodes, levels[level]);
  }
  if (nodes != values.count()) {
    invalid("the sparse indices call for {} values, and there are {}", nodes, values.count());
  }
  if (shape.count() > most_zeros + most_zeros_per_value * nodes) {
    fail(Error::Kind::limit, "{} sparse values would expand to the shape {}", nodes, shape);
  }
  Tensor dense = Tensor::zeros(values.dtype(), shape);
  if (nodes > 0) {
    scatter(levels, 0, static_cast<const std::byte*>(values.data()), size_of(values.dtype()),
            static_cast<std::byte*>(dense.data()));
  }
  return dense;
}

}  // namespace forerun::import::tflite
