// One use of an operator, with its arguments read as what the lowering needs them to be.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "import/torch/tensors.h"

namespace forerun::import::torch {

// What a lowering gives: a new tensor, a list of them, or any item.
struct Result {
  // NOLINTBEGIN(google-explicit-constructor)
  Result(Value value) : values{value}, is_list(false) {}
  Result(Values list) : values(std::move(list)) {}
  Result(const Item& given) : item(given) {}
  // NOLINTEND(google-explicit-constructor)

  std::optional<Item> item;
  Values values;  // An absent one is None.
  bool is_list = true;
};

// An argument's position or name.
struct Key {
  // NOLINTBEGIN(google-explicit-constructor)
  Key(int place) : index(place) {}
  Key(const char* word) : name(word) {}
  // NOLINTEND(google-explicit-constructor)

  int index = -1;
  std::string_view name;
};

// The position of a name among `parameters`, which have spaces between them, or -1.
int find_parameter(std::string_view parameters, std::string_view name);

class Call {
 public:
  // An argument that is left out is unset.
  Call(Trace& trace, std::string_view parameters, Items arguments)
      : trace_(trace), parameters_(parameters), arguments_(std::move(arguments)) {}

  Trace& trace() const { return trace_; }
  Heap& heap() const { return trace_.heap; }
  Builder& builder() const { return trace_.builder(); }
  const Items& arguments() const { return arguments_; }
  // The same arguments under other names: those of another overload, whose name files omit.
  Call as(std::string_view parameters) const { return {trace_, parameters, arguments_}; }
  // The same call, with one argument replaced.
  Call with(size_t index, const Item& argument) const;

  Item item(Key key) const;
  // Whether the argument is there, and is not None.
  bool has(Key key) const { return item(key).is_given(); }

  // A tensor. It is absent for None, and a number is a tensor of rank 0.
  Value operator[](Key key) const;
  // A tensor or a number, in the given type.
  Value operand(Key key, DType dtype) const { return operand(item(key), dtype); }
  Value operand(const Item& item, DType dtype) const;
  // Several, in their common type.
  Values promoted(const Items& items) const;
  Values tensors(Key key) const;
  // Indices, which may come as any numbers.
  Value indices(Key key) const;

  // These fix a number that follows from the shapes of the inputs.
  int64_t integer(Key key, std::optional<int64_t> fallback = {}) const;
  double number(Key key, std::optional<double> fallback = {}) const;
  float real(Key key, float fallback) const { return static_cast<float>(number(key, fallback)); }
  bool flag(Key key, bool fallback = false) const { return integer(key, fallback ? 1 : 0) != 0; }
  Ints integers(Key key) const;
  // One for each of `count` axes, which may be given as one for all.
  Ints per_axis(Key key, int64_t count, std::optional<int64_t> fallback = {}) const;
  // An axis of the first argument, counted from the front. A tensor of rank 0 has the axis 0.
  int axis(Key key, std::optional<int64_t> fallback = {}) const;

  // An integer or a list of them as an int64 vector, which leaves free what is free.
  Value sizes(Key key) const { return sizes(item(key)); }
  Value sizes(const Item& item) const;

  std::string_view text(Key key, std::string_view fallback) const;
  // The place of a text among `options`, of which the first is the default.
  int choice(Key key, std::initializer_list<std::string_view> options) const;
  DType dtype(Key key, DType fallback) const;

  Value scalar(DType dtype, double number) const { return builder().scalar(dtype, number); }
  int64_t fixed_extent(Value x, int64_t axis) const;
  // x with a static shape.
  Value fixed(Value x) const;

  // The first argument, seen in another way. See import/torch/tensors.h.
  Result view(Read read, Write write = {}) const;
  Result reshaped(Read read, View::Sharing sharing = View::always) const;

 private:
  Item required(Key key) const;

  Trace& trace_;
  std::string_view parameters_;
  Items arguments_;
};

}  // namespace forerun::import::torch
