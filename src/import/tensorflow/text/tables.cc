// Lookup tables.
#include <unordered_map>

#include "graph/ops/control.h"
#include "import/tensorflow/ops/resources.h"

namespace forerun::import::tensorflow {
namespace {

Items fill_table(Session& session, const NodeDef& node, const Items& inputs) {
  Resource& table = target(inputs);
  const Items filled = session.guarded(node, inputs, [&] {
    if (session.is_running()) unsupported("a table that changes in a run is not supported");
    const Value keys = session.tensor(input(inputs, 1));
    const Value values = session.tensor(input(inputs, 2));
    if (!is_integer(keys.dtype()) || keys.rank() != 1 || keys.shape() != values.shape()) {
      unsupported("a table from {} to {} is not supported", keys.type(), values.type());
    }
    return Items{{values}, {keys}};
  });
  table.keys = filled.back().value;
  session.write(table, filled[0].value);
  return {};
}

// (values, queries, default) The default goes after the values.
Value look_up(const Call& in, Value keys) {
  const auto places = std::make_shared<std::unordered_map<int64_t, int64_t>>();
  const Ints listed = keys.integers();
  for (int64_t place = 0; place < std::ssize(listed); ++place)
    places->emplace(listed[place], place);
  const auto find = [places, missing = std::ssize(listed)](std::span<const Tensor> queries) {
    Ints found = to_integers(queries[0].contiguous());
    for (int64_t& query : found) {
      const auto entry = places->find(query);
      query = entry == places->end() ? missing : entry->second;
    }
    return std::vector{Tensor::of<int64_t>(queries[0].shape(), found)};
  };
  const Value found = apply(op::Custom{{{DType::int64, in[1].type().shape}}, find}, {in[1]});
  return gather(concat({in[0], reshape(in[2], Ints{1})}, 0), found);
}

Items find_in_table(Session& session, const NodeDef& node, const Items& inputs) {
  const auto lower = [&](const Call& in) { return look_up(in, target(inputs).keys); };
  return {{on_variable(session, node, inputs, lower)}};
}

Items count_entries(Session& session, const NodeDef& node, const Items& inputs) {
  const auto count = [](const Call& in) { return as_scalar(shape_of(in[0])); };
  return {{on_variable(session, node, inputs, count)}};
}

constexpr ItemOperator operators[] = {
    {"HashTableV2", declare},
    {"InitializeTableV2", fill_table},
    {"LookupTableFindV2", find_in_table},
    {"LookupTableImportV2", fill_table},
    {"LookupTableSizeV2", count_entries},
};

}  // namespace

ItemOperators table_operators() { return operators; }

}  // namespace forerun::import::tensorflow
