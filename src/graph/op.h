// The holder of any op, and what an op's shape rule is given.
//
// An op is a struct of typed attributes with:
//   static constexpr std::string_view name;
//   Types infer(const Operands&) const;  checks the operands and gives the types of the results
// and, where they apply:
//   first_parameter  Operands from this index on are parameters: their values, and not only their
//                    shapes, settle the shapes of the results. They are constants in a bound graph.
//   folding          When the op is computed if all its operands are constant. See `Folding`.
//   fields           The names of its data members, for printing. See graph/fields.h.
//   run              std::vector<Tensor> run(std::span<const Tensor>) const, with or without a last
//                    argument `Run&`. The op is then hosted: it runs between the programs of the
//                    back ends, on contiguous tensors, and its results' shapes may depend on data.
//                    It is never folded, unless it states that its `folding` is eager.
//   hosted = true    For a hosted op that has no `run`, as the runtime itself knows it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "graph/fields.h"
#include "graph/type.h"

namespace forerun {

class Run;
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

template <class T>
concept RunsAlone = requires(const T& op, std::span<const Tensor> in) {
  op.run(in);
};
template <class T>
concept RunsWithContext = requires(const T& op, std::span<const Tensor> in, Run& run) {
  op.run(in, run);
};
template <class T>
concept HostedOp = RunsAlone<T> || RunsWithContext<T> || T::hosted;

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
  bool runs_itself() const { return kind_->run != nullptr; }
  std::vector<Tensor> run(std::span<const Tensor> operands, Run& run) const {
    return kind_->run(attributes_.get(), operands, run);
  }
  // Its fields, or what tells it from other ops where it lists none.
  void write(FieldWriter& out) const { kind_->write(attributes_.get(), out); }

 private:
  using Runner = std::vector<Tensor> (*)(const void*, std::span<const Tensor>, Run&);
  struct Kind {
    std::string_view name;
    Types (*infer)(const void*, const Operands&);
    void (*write)(const void*, FieldWriter&);
    void (*destroy)(const void*);
    Runner run;
    Folding folding;
    bool hosted;
  };

  template <class T>
  static constexpr Folding folding_of() {
    if constexpr (requires { T::folding; }) return T::folding;
    return HostedOp<T> ? Folding::never : Folding::eager;
  }

  template <class T>
  static constexpr Runner runner_of() {
    if constexpr (RunsAlone<T>) {
      return [](const void* op, std::span<const Tensor> in, Run& /*run*/) {
        return static_cast<const T*>(op)->run(in);
      };
    } else if constexpr (RunsWithContext<T>) {
      return [](const void* op, std::span<const Tensor> in, Run& run) {
        return static_cast<const T*>(op)->run(in, run);
      };
    }
    return nullptr;
  }

  template <class T>
  static constexpr Kind kind_of{
      T::name,
      [](const void* op, const Operands& in) { return static_cast<const T*>(op)->infer(in); },
      [](const void* op, FieldWriter& out) { out.members(*static_cast<const T*>(op)); },
      [](const void* op) { delete static_cast<const T*>(op); },
      runner_of<T>(),
      folding_of<T>(),
      HostedOp<T>,
  };

  const Kind* kind_;
  std::shared_ptr<const void> attributes_;
  size_t first_parameter_ = SIZE_MAX;
};

// "Softmax<axis=-1, logarithm=false>"
std::string to_string(const Op& op);
// A text that two ops share only if they compute the same, for comparing and hashing. It holds for
// as long as the op lives.
std::string identity_of(const Op& op);

}  // namespace forerun
