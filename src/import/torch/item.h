// The values of a PyTorch program, as far as they are known while it is translated.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "graph/builder.h"

namespace forerun::import::torch {

struct Compound;
struct View;
class Item;
using Items = std::vector<Item>;

// A handle that is cheap to copy. What it points to belongs to a `Heap`.
class Item {
 public:
  enum Kind : uint8_t {
    unset,  // A variable without a value, or an argument that is left out.
    none,
    boolean,
    integer,
    real,
    text,
    name,    // Of a function or a class.
    symbol,  // A number that only a run knows: a boolean, int64 or float64 value of rank 0.
    tensor,
    complex,  // A tensor of complex numbers, as its real and its imaginary part.
    list,     // Also a tuple.
    dict,
    object,
    unknown,  // The result of a refused layer, or of any layer in a survey.
  };

  Item() = default;
  explicit Item(Kind kind) : kind_(kind) {}
  Item(Kind kind, Compound* compound) : kind_(kind), compound_(compound) {}
  Item(Kind kind, const std::string* spelling) : kind_(kind), text_(spelling) {}
  explicit Item(View* view) : kind_(tensor), view_(view) {}
  static Item of_flag(bool flag);
  static Item of_integer(int64_t number);
  static Item of_real(double number);
  // The number in a value of one element: a symbol, unless the value is constant.
  static Item of_number(Value value);
  // A symbol of any type, as the storage of a tensor holds it.
  static Item of_value(Value value);
  // `cause` is a placeholder. A write to the item reaches `shares`, if that is given.
  static Item of_unknown(Value cause, View* shares = nullptr, bool may_be_none = false);

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  bool is_given() const { return kind_ != unset && kind_ != none; }
  bool is_literal_number() const { return kind_ >= boolean && kind_ <= real; }
  bool is_number() const { return is_literal_number() || kind_ == symbol; }
  bool is_compound() const { return compound_ != nullptr; }
  // The value of a list whose length depends on the data. Absent for any other item.
  Value stack() const;
  bool may_be_none() const { return kind_ == none || (kind_ == unknown && integer_ != 0); }
  // The same number or the same object.
  bool is_same(const Item& other) const;

  // These throw on an item of another kind.
  int64_t as_integer() const;
  double as_real() const;
  const std::string& as_text() const;
  Compound& as_compound() const;
  View& as_view() const;
  const Items& items() const;
  const Item& at(size_t index) const;
  Ints as_integers() const;

  // Of a dictionary or an object. `find` gives an unset item for a key that is missing.
  Item find(std::string_view key) const;
  Item at(std::string_view key) const;

  // Of a symbol or an unknown.
  Value value() const { return value_; }
  // Of a tensor or an unknown, or null.
  View* view() const { return view_; }
  // Of a number: boolean, int64 or float64.
  DType number_type() const;
  // A number as a value of rank 0.
  Value as_value(Builder& builder, DType dtype) const;

  [[noreturn]] void expected(std::string_view what) const;

 private:
  Kind kind_ = unset;
  int64_t integer_ = 0;  // Also the bits of a real.
  const std::string* text_ = nullptr;
  Compound* compound_ = nullptr;
  View* view_ = nullptr;
  Value value_;
};

// As Python's `str` has it, cut short where it is long.
std::string to_string(const Item& item);

// What a program can change: a list, a dictionary, an object, the variables of a call, or the
// storage of a tensor.
struct Content {
  Items keys;  // Empty in a list.
  Items items;
  Value opaque;  // Set where not even the number of items is known.
  // Set in a list whose length depends on the data. Its one item is then a symbol, whose first axis
  // counts the tensors or the numbers.
  Item::Kind stacked = Item::unset;
};

struct Compound : Content {
  std::string_view type;  // The class of an object or of a named tuple.
  // An input's list or dictionary, which gains the items that a survey looks for.
  bool is_open = false;
  // It stands for one of several older ones, which a change to it would not reach.
  bool is_copy = false;
  int64_t born_in = 0;  // These two are for `Heap`.
  int64_t saved_in = 0;
};

// How deeply lists may lie within lists. It also stops at a list that holds itself.
void check_depth(int depth);

}  // namespace forerun::import::torch
