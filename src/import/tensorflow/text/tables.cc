// Lookup tables. A table's values are those of its resource, and no run may change them.
#include "core/strings.h"
#include "import/tensorflow/messages.h"
#include "import/tensorflow/ops/resources.h"
#include "io/bytes.h"
#include "text/vocabulary.h"

namespace forerun::import::tensorflow {

struct Table {
  int64_t key_code = 0;
  int64_t value_code = 0;
  Resource keys;                      // Like the values, they may still be in the checkpoint.
  text::SharedVocabulary vocabulary;  // Null until it is needed.
};

namespace {

Items declare_table(Session& session, const NodeDef& node, const Items& inputs) {
  Items handle = declare(session, node, inputs);
  Resource& resource = *handle[0].resource;
  const auto code = [&](std::string_view name) {
    return node.attribute(name).integer(attribute_field::type);
  };
  if (!resource.table) {
    resource.table =
        std::make_shared<Table>(Table{code("key_dtype"), code("value_dtype"), {resource.name}});
  }
  return handle;
}

Table& table_of(const Items& inputs) {
  if (!target(inputs).table) invalid("its first input is no table");
  return *target(inputs).table;
}

// A failure goes into the table, as nothing else depends on the node.
Items fill(Session& session, const NodeDef& node, const Items& inputs,
           FunctionRef<Items()> keys_and_values) {
  Table& table = table_of(inputs);
  const Items filled = session.guarded(node, inputs, [&] {
    if (session.is_running()) unsupported("a table that changes in a run is not supported");
    return keys_and_values();
  });
  table.keys.current = filled.front().value;
  table.vocabulary = nullptr;
  session.write(target(inputs), filled.back().value);
  return {};
}

// (table, keys, values) What RestoreV2 gives has no value, and is read only if a run needs it.
Items fill_from_tensors(Session& session, const NodeDef& node, const Items& inputs) {
  const Item &keys = input(inputs, 1), &values = input(inputs, 2);
  return fill(session, node, inputs, [&] {
    if (keys.value || keys.texts.size() != 2 || values.texts.size() != 2) {
      return Items{{session.tensor(keys)}, {session.tensor(values)}};
    }
    table_of(inputs).keys.saved_as = keys.texts;
    target(inputs).saved_as = values.texts;
    return Items(2);
  });
}

// One entry for each line: its number, all of it, or one of its fields.
Value read_column(const Call& in, std::span<const std::string_view> lines, int64_t index,
                  DType dtype) {
  constexpr int64_t line_number = -1, whole_line = -2;
  const std::string delimiter = in.has("delimiter") ? in.text("delimiter") : "\t";
  const int64_t offset = in.integer("offset", 0);
  Strings entries;
  for (std::string_view line : lines) {
    for (int64_t field = 0; field < index; ++field) {
      const size_t end = line.find_first_of(delimiter);
      if (end == std::string_view::npos)
        invalid("line {} of its file has no field {}", entries.size() + 1, index);
      line.remove_prefix(end + 1);
    }
    if (index != whole_line) line = line.substr(0, line.find_first_of(delimiter));
    entries.emplace_back(
        index == line_number ? std::to_string(checked_add(std::ssize(entries), offset)) : line);
  }
  return cast(in.builder().constant(string_tensor(std::move(entries))), dtype);
}

// (table, path)
Items fill_from_file(Session& session, const NodeDef& node, const Items& inputs) {
  return fill(session, node, inputs, [&] {
    const Attributes attributes = node.attributes();
    const Values operands{session.tensor(input(inputs, 1))};
    const Call in{attributes, operands};
    const Tensor path = as_scalar(in[0]).tensor();
    const auto file = session.asset(strings_of(path)[0]);
    std::vector<std::string_view> lines = text::lines_of(as_text(file->bytes()));
    if (const int64_t size = in.integer("vocab_size", -1); size >= 0) {
      if (size > std::ssize(lines))
        invalid("its file has {} lines, expected {}", lines.size(), size);
      lines.resize(size);
    }
    const Table& table = table_of(inputs);
    return Items{{read_column(in, lines, in.integer("key_index"), read_dtype(table.key_code))},
                 {read_column(in, lines, in.integer("value_index"), read_dtype(table.value_code))}};
  });
}

// Calls `lower` on the values and the other inputs, and on the keys.
template <Value (*lower)(const Call&, const text::SharedVocabulary&)>
Items use(Session& session, const NodeDef& node, const Items& inputs) {
  Table& table = table_of(inputs);
  if (!target(inputs).current && target(inputs).saved_as.empty()) {
    unsupported("nothing in the file fills its table; save the model as a SavedModel");
  }
  return {{on_variable(session, node, inputs, [&](const Call& in) {
    const Value keys = session.read(table.keys);
    if (Translator::is_refused(keys)) return keys;
    if (!table.vocabulary) table.vocabulary = text::make_vocabulary(keys.tensor());
    return lower(in, table.vocabulary);
  })}};
}

Value find(const Call& in, const text::SharedVocabulary& keys) {
  return text::look_up(in[1], keys, in[0], in[2]);
}

Value count(const Call& in, const text::SharedVocabulary& keys) {
  return in.builder().scalar(DType::int64, static_cast<double>(keys->distinct_count()));
}

}  // namespace

ItemOperators table_operators() {
  static constexpr ItemOperator operators[] = {
      {"HashTable", declare_table},
      {"HashTableV2", declare_table},
      {"InitializeTable", fill_from_tensors},
      {"InitializeTableFromTextFile", fill_from_file},
      {"InitializeTableFromTextFileV2", fill_from_file},
      {"InitializeTableV2", fill_from_tensors},
      {"LookupTableFind", use<find>},
      {"LookupTableFindV2", use<find>},
      {"LookupTableImportV2", fill_from_tensors},
      {"LookupTableSize", use<count>},
      {"LookupTableSizeV2", use<count>},
      {"MutableHashTableOfTensorsV2", declare_table},
      {"MutableHashTableV2", declare_table},
  };
  return operators;
}

}  // namespace forerun::import::tensorflow
