// The holder of any op, and what an op's shape rule is given.
//
// An op is a struct of typed attributes with:
//   static constexpr std::string_view name;
//   Types infer(const Operands&) const;  checks the operands and gives the types of the results
// and, where they apply:
//   first_parameter  Operands from this index on are parameters: their values, and not only their
//                    shapes, settle the shapes of the results. They are constants in a bound graph.
//   folding          When the op is computed if all its operands are constant. See `Folding`.
//   hosted = true    The runtime itself runs the op, between the programs of the back ends.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "graph/type.h"

namespace forerun {

struct ValueInfo;

// The operands of a node. An optional one that is left out is not `has`.
class Operands {
 public:
  explicit Operands(std::span<const ValueInfo* const> values) : values_(values) {}

  size_t size() const { return values_.size(); }
  bool has(size_t index) const { return index < size() && values_[index] != nullptr; }
  const Type& operator[](size_t index) const;

  // The operand's value, or null where it is not known yet.
  const Tensor* constant(size_t index) const;
  // The elements of an integer operand, each of which may be `unknown_element`. Empty where not
  // even their number is known.
  std::optional<Ints> elements(size_t index) const;

 private:
  const ValueInfo& at(size_t index) const;

  std::span<const ValueInfo* const> values_;
};

inline constexpr int64_t unknown_element = INT64_MIN + 0x5eed;

enum class Folding : uint8_t {
  eager,  // At once if the tensors are small, else when the result is first needed.
  late,   // Only when the result is needed, so that passes get to see the op.
  never,
};

template <class T>
concept OpStruct = std::is_same_v<decltype(T::name), const std::string_view>;

// An immutable op of any type. Copies are cheap.
class Op {
 public:
  template <OpStruct T>
  Op(T op)  // NOLINT(google-explicit-constructor)
      : kind_(&kind_of<T>), attributes_(new T(std::move(op)), kind_->destroy) {
    if constexpr (requires { op.first_parameter; }) first_parameter_ = as<T>()->first_parameter;
  }

  // The attributes if the op is a T, else null.
  template <class T>
  const T* as() const {
    return is<T>() ? static_cast<const T*>(attributes_.get()) : nullptr;
  }
  template <class T>
  bool is() const {
    return kind_ == &kind_of<T>;
  }
  template <class... T>
  bool is_one_of() const {
    return (is<T>() || ...);
  }

  std::string_view name() const { return kind_->name; }
  Types infer(const Operands& operands) const { return kind_->infer(attributes_.get(), operands); }
  bool is_parameter(size_t operand) const { return operand >= first_parameter_; }
  Folding folding() const { return kind_->folding; }
  bool hosted() const { return kind_->hosted; }

 private:
  struct Kind {
    std::string_view name;
    Types (*infer)(const void*, const Operands&);
    void (*destroy)(const void*);
    Folding folding;
    bool hosted;
  };

  template <class T>
  static constexpr Folding folding_of() {
    if constexpr (requires { T::folding; }) return T::folding;
    return requires { T::hosted; }
    ? Folding::never : Folding::eager;
  }

  template <class T>
  static constexpr Kind kind_of{
      T::name,
      [](const void* op, const Operands& in) { return static_cast<const T*>(op)->infer(in); },
      [](const void* op) { delete static_cast<const T*>(op); }, folding_of<T>(),
      requires {T::hosted;
},
};  // namespace forerun

const Kind* kind_;
std::shared_ptr<const void> attributes_;
size_t first_parameter_ = SIZE_MAX;
}
;

}  // namespace forerun
