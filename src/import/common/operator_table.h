// The row that names the lowering of one kind of layer, and the table that finds a row by name.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "graph/builder.h"

namespace forerun::import {

// What a lowering gives. Optional results that the layer does not ask for may be left out.
struct Results : Values {
  Results(Value value) : Values{value} {}                // NOLINT(google-explicit-constructor)
  Results(Values values) : Values(std::move(values)) {}  // NOLINT(google-explicit-constructor)
  Results(std::initializer_list<Value> values) : Values(values) {}
};

// What a lowering must know of its operands. If the file does not tell, it waits for binding.
enum Needs : uint16_t {
  nothing = 0,
  // Bits 0 to 7 are those of `constant`.
  ranks = 1 << 8,
  shapes = 1 << 9,
  // Not a need: says that result 0 has the rank of operand 0, for the sake of the nodes after it.
  keeps_rank = 1 << 10,
  // The bits from here on are for each format's own use.
  first_own_need = 1 << 11,
};

constexpr Needs constant(int operand) { return static_cast<Needs>(1 << operand); }
constexpr Needs operator|(Needs a, Needs b) {
  return static_cast<Needs>(unsigned{a} | unsigned{b});
}

bool is_met(Needs needs, const Values& operands);
// Has `lower` called on the operands on binding, which meets the needs. `dtypes` are those of its
// results. It is bound by the rules of `defer` in graph/control_flow.h.
Values lower_on_binding(Needs needs, const Values& operands, const std::vector<DType>& dtypes,
                        std::function<Values(const Values&)> lower);

// A function, or a lambda without captures, that gives one value, several, or a `Result`.
template <class Call, class Result = Results>
class LoweringOf {
 public:
  template <class Function, class Given = std::invoke_result_t<Function, Call&>>
  constexpr LoweringOf(Function function) {  // NOLINT(google-explicit-constructor)
    if constexpr (std::is_same_v<Given, Value>) {
      one_ = function;
    } else if constexpr (std::is_same_v<Given, Values>) {
      several_ = function;
    } else {
      own_ = function;
    }
  }

  Result operator()(Call& call) const {
    if (one_ != nullptr) return Result(one_(call));
    return several_ != nullptr ? Result(several_(call)) : own_(call);
  }

 private:
  Value (*one_)(Call&) = nullptr;
  Values (*several_)(Call&) = nullptr;
  Result (*own_)(Call&) = nullptr;
};

template <class Call, class Result = Results, class Need = Needs>
struct OperatorRow {
  std::string_view name;
  LoweringOf<Call, Result> lower;
  // The attributes that the lowering may leave unread, in the form of `Attributes::ignore`. A layer
  // with any other that goes unread is refused.
  std::string_view ignored = {};
  Need needs = {};
};

// The rows of several files' tables, which outlive it. Of rows with one name the first counts.
template <class Row>
class OperatorTable {
 public:
  OperatorTable(std::initializer_list<std::span<const Row>> parts) {
    for (const std::span<const Row> part : parts) {
      for (const Row& row : part) rows_.push_back(&row);
    }
    std::ranges::stable_sort(rows_, {}, &Row::name);
  }

  // Null if there is none.
  const Row* find(std::string_view name) const {
    const auto found = std::ranges::lower_bound(rows_, name, {}, &Row::name);
    return found != rows_.end() && (*found)->name == name ? *found : nullptr;
  }

  // In the order of their names.
  const std::vector<const Row*>& rows() const { return rows_; }

  void append_names(std::vector<std::string>& names, std::string_view prefix = {}) const {
    for (const Row* row : rows_) names.emplace_back(prefix).append(row->name);
  }

 private:
  std::vector<const Row*> rows_;
};

}  // namespace forerun::import
