// TFLite's hash tables, which CALL_ONCE fills. A table's handle is its number in the file.
#include "graph/arrange.h"
#include "import/tflite/operators.h"
#include "text/vocabulary.h"

namespace forerun::import::tflite {
namespace {

Values table_handle(Operator& op) {
  return {op.builder().scalar(DType::int32, op.options<schema::HashTable>().number())};
}

// (table, keys, values) Only the first filling counts.
Values fill(Operator& op) {
  const Session::Table table{forerun::text::make_vocabulary(op.raw(1).tensor().clone()),
                             op.builder().constant(op.raw(2).tensor())};
  if (op.raw(1).shape() != op.raw(2).shape()) {
    invalid("the keys are {} and the values {}", op.raw(1).type(), op.raw(2).type());
  }
  op.subgraph().session().tables.try_emplace(op.integer(0), table);
  return {};
}

const Session::Table& table_of(Operator& op) {
  const auto& tables = op.subgraph().session().tables;
  const auto found = tables.find(op.integer(0));
  if (found == tables.end()) invalid("table {} is read before it is filled", op.integer(0));
  return found->second;
}

// (table, queries, default)
Values find(Operator& op) {
  const auto& [keys, values] = table_of(op);
  return {forerun::text::look_up(op.raw(1), keys, values, reshape(op.raw(2), Ints{}))};
}

}  // namespace

std::span<const Row> table_operators() {
  static constexpr Row table[] = {
      {"HASHTABLE", table_handle},
      {"HASHTABLE_FIND", find},
      {"HASHTABLE_IMPORT", fill},
      {"HASHTABLE_SIZE",
       [](Operator& op) {
         return Values{op.builder().integers({table_of(op).keys->distinct_count()})};
       }},
  };
  return table;
}

}  // namespace forerun::import::tflite
