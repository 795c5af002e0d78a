// Owns the objects of one translation, and takes back what a branch has done to them.
#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <utility>

#include "core/function_ref.h"
#include "import/torch/item.h"

namespace forerun::import::torch {

// The numbers scale * (q - zero_point) that a quantised tensor can hold.
struct Grid {
  double scale = 1;
  int64_t zero_point = 0;
  DType dtype = DType::uint8;
};

// A tensor: either a storage, or a way to read another tensor. See import/torch/tensors.h.
struct View {
  // When a result shares its operand's storage. Otherwise it is a copy.
  enum Sharing : uint8_t { always, if_strides_allow, if_contiguous };

  Value value;       // What it held when it was last read.
  Compound storage;  // Without a parent: the one item is what it holds now.

  View* parent = nullptr;
  Value parent_value;  // What `value` was read from.
  std::function<Value(Value)> read;
  std::function<Value(Value whole, Value part)> write;  // If empty, it follows from `read`.
  Sharing sharing = always;
  int depth = 0;

  bool is_dense = true;      // Its elements are surely its whole storage, in order.
  bool is_permuted = false;  // Its axes lie in memory in another order.
  // Storages that are this one or not, as the data decides.
  std::vector<View*> rivals;
  std::optional<Grid> grid;  // A quantised tensor's value is the floats that it stands for.
  Value steps_present;  // A nested tensor's value is padded, and this is boolean [batch, steps].
};

class Heap {
 public:
  Item text(std::string text, Item::Kind kind = Item::text);
  Item compound(Item::Kind kind, Items items = {}, Items keys = {});
  Item list(Items items) { return compound(Item::list, std::move(items)); }
  Item integers(const Ints& numbers);
  Item tensor(Value value);

  // Counts work against the limit of one translation. A unit is an item made or a step taken.
  void spend(size_t units);

  // Call this on a compound before changing it.
  Compound& change(Compound& compound);

  // Runs `action`, puts all older compounds back as they were, and gives what it had made of them.
  using Changes = std::vector<std::pair<Compound*, Content>>;
  Changes attempt(FunctionRef<void()> action);
  // A compound that is made from now on has at least this `born_in`.
  int64_t start_era() { return ++era_; }

 private:
  struct Attempt {
    int64_t era = 0;
    Changes saved;
  };

  std::deque<std::string> texts_;
  std::deque<Compound> compounds_;
  std::deque<View> views_;
  Attempt* attempt_ = nullptr;
  int64_t era_ = 0;
  size_t spent_ = 0;
};

}  // namespace forerun::import::torch
