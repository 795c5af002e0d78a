#include "import/torch/exported/module.h"

#include <algorithm>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "import/torch/dtypes.h"
#include "import/torch/exported/json.h"
#include "import/torch/exported/scope.h"
#include "import/torch/exported/weights.h"
#include "import/torch/program.h"

namespace forerun::import::torch {
namespace {

constexpr int64_t schema_major = 8;

// The file, with its JSON parsed once for all translations.
struct Export {
  std::shared_ptr<Archive> archive;
  std::string name;
  Heap heap;
  Item root;
  std::vector<std::string> buffers;  // Those that a call changes.

  Item graph() const { return root.at("graph_module").at("graph"); }
  const Items& specs(std::string_view kind) const {
    return root.at("graph_module").at("signature").at(kind).items();
  }
  Item sizes_of(const std::string& input) const {
    return graph().at("tensor_values").at(input).at("sizes");
  }
};

// The name under which the archive keeps the tensor of an input's or an output's specification.
std::string stored_name(const Item& spec) {
  for (const char* key : {"parameter_name", "buffer_name", "tensor_constant_name"}) {
    if (spec.at(0).find(key).is(Item::text)) return spec.at(0).find(key).as_text();
  }
  return "";
}

// The graph is right only for the sizes that it was exported for. The usual least size of 2 is
// not among these: PyTorch assumes it while exporting, and accepts 0 and 1 afterwards.
void require_ranges(Trace& trace, const Export& file, const std::string& name, Value input) {
  const Items& sizes = file.sizes_of(name).items();
  for (int axis = 0; axis < input.rank() && axis < std::ssize(sizes); ++axis) {
    if (tag_of(sizes[axis]) != "as_expr") continue;
    const std::string& formula = sizes[axis].at(0).at("expr_str").as_text();
    constexpr std::string_view start = "Symbol('";
    if (!formula.starts_with(start)) continue;
    const Item range =
        file.root.at("range_constraints")
            .find(formula.substr(start.size(), formula.find('\'', start.size()) - start.size()));
    if (!range.is_given()) continue;
    const Item least = range.at("min_val"), most = range.at("max_val");
    const Value extent = extent_of(input, axis);
    const auto require = [&](Value holds, std::string_view bound, const Item& limit) {
      trace.require(reshape(holds, Ints{}),
                    Raised(fmt::format(R"(axis {} of "{}" was exported for at {} {})", axis, name,
                                       bound, limit)));
    };
    if (least.is_given() && least.as_real() > 2)
      require(greater_equal(extent, least.as_real()), "least", least);
    if (most.is_given()) require(less_equal(extent, most.as_real()), "most", most);
  }
}

// The keys of the dictionaries that the outputs were flattened from, or "" for each other output.
void add_keys(Heap& heap, const Item& tree, const std::string& key,
              std::vector<std::string>& keys) {
  if (tree.at("type").is(Item::none)) return keys.push_back(key);
  const Item context = tree.at("context");
  const bool has_keys = context.is(Item::text) && context.as_text().starts_with('[');
  const Items names = has_keys ? parse_json(context.as_text(), heap).items() : Items();
  const Items& children = tree.at("children_spec").items();
  for (size_t index = 0; index < children.size(); ++index) {
    const bool is_named = names.size() == children.size() && names[index].is(Item::text);
    add_keys(heap, children[index], is_named ? names[index].as_text() : "", keys);
  }
}

std::vector<std::string> output_keys(Heap& heap, const Export& file) {
  std::vector<std::string> keys;
  const Items& calls = file.root.at("graph_module").at("module_call_graph").items();
  if (calls.empty() || !calls[0].at("signature").is_given()) return keys;
  add_keys(heap, parse_json(calls[0].at("signature").at("out_spec").as_text(), heap).at(1), "",
           keys);
  return keys;
}

// `values` are the user's inputs and then `file.buffers`. Buffers that turn out to be changed and
// are not among these are added to `missed`.
Program::Results run_graph(const Export& file, Trace& trace, const Values& values,
                           std::vector<Program::State>* missed) {
  Weights weights(trace, *file.archive, file.name);
  const size_t first_state = values.size() - file.buffers.size();
  std::map<std::string, Item> stored;
  Items inputs;
  size_t next = 0;
  for (const Item& spec : file.specs("input_specs")) {
    Item& input = inputs.emplace_back(Item::none);
    if (const std::string name = stored_name(spec); !name.empty()) {
      const size_t state = std::ranges::find(file.buffers, name) - file.buffers.begin();
      stored[name] = input = state < file.buffers.size()
                                 ? trace.heap.tensor(values[first_state + state])
                                 : weights.find(name);
    } else if (tag_of(spec) == "user_input" && !referred_name(spec.at(0).at("arg")).empty()) {
      const Item argument = spec.at(0).at("arg");
      const Value value = values.at(next++);
      const bool is_tensor = tag_of(argument) == "as_tensor";
      input = is_tensor ? trace.heap.tensor(value) : Item::of_number(value);
      if (is_tensor) require_ranges(trace, file, referred_name(argument), value);
    }
  }

  const Items outputs = Scope(trace).run(file.graph(), inputs);
  const Items& specs = file.specs("output_specs");
  if (specs.size() != outputs.size()) invalid("the signature does not match the graph's outputs");
  const std::vector<std::string> keys = output_keys(trace.heap, file);
  Program::Results results;
  for (size_t index = 0, place = 0; index < specs.size(); ++index) {
    const Item& output = outputs[index];
    if (const auto target = stored.find(stored_name(specs[index])); target != stored.end()) {
      const Value value = output_value(trace, output);
      write(trace, target->second,
            Translator::is_refused(value) ? Item::of_unknown(value) : Item::of_value(value));
    } else if (tag_of(specs[index]) == "user_output") {
      const std::string key = place < keys.size() ? keys[place++] : "";
      if (output.is_given() && !output.is(Item::text))
        results.outputs.push_back({output_value(trace, output), key});
    }
  }
  add_requirements(trace, results);
  for (const std::string& name : file.buffers)
    results.state.push_back(output_value(trace, stored.at(name)));
  for (const auto& [name, item] : stored) {
    if (missed == nullptr || !item.is(Item::tensor)) continue;
    const View& view = item.as_view();
    if (view.storage.items[0].value() != view.value) missed->push_back({name, view.value.tensor()});
  }
  return results;
}

std::string graph_member(const Archive& archive, const std::string& name) {
  return archive.contains("archive_format") ? "models/" + name + ".json"
                                            : "serialized_exported_program.json";
}

std::vector<std::string> graph_names(const Archive& archive) {
  constexpr std::string_view front = "models/", back = ".json";
  std::vector<std::string> names;
  for (const std::string& member : archive.names()) {
    if (!member.starts_with(front) || !member.ends_with(back)) continue;
    names.push_back(member.substr(front.size(), member.size() - front.size() - back.size()));
  }
  return names;
}

void read_graph(Export& file) {
  const std::string member = graph_member(*file.archive, file.name);
  if (!file.archive->contains(member)) {
    if (!graph_names(*file.archive).empty()) misuse(R"(the archive has no graph "{}")", file.name);
    unsupported(
        "the archive holds compiled code and no graph; save the program with "
        "torch.export.save(program, \"model.pt2\")");
  }
  file.root = parse_json(file.archive->text(member), file.heap);
  const Item version = file.root.at("schema_version");
  if (!version.is(Item::dict) || version.at("major").as_integer() != schema_major) {
    unsupported("the export's schema is not version {}; export it again with torch 2.6 or later",
                schema_major);
  }
}

// Gives an example of each input's shape: the one that it was exported with.
std::vector<Shape> read_inputs(const Export& file, std::vector<TensorInfo>& inputs) {
  std::vector<Shape> examples;
  for (const Item& spec : file.specs("input_specs")) {
    if (tag_of(spec) != "user_input") continue;
    const Item argument = spec.at(0).at("arg");
    const std::string name = referred_name(argument), &tag = tag_of(argument);
    if (name.empty()) continue;
    TensorInfo& input = inputs.emplace_back(TensorInfo{name, DType::int64, Shape()});
    Shape& example = examples.emplace_back();
    if (tag != "as_tensor") {
      input.dtype = tag == "as_sym_int"    ? DType::int64
                    : tag == "as_sym_bool" ? DType::boolean
                                           : DType::float64;
      continue;
    }
    const Item meta = file.graph().at("tensor_values").at(name);
    input.dtype = dtype_of_code(scalar_code(meta.at("dtype").as_integer()));
    for (const Item& size : meta.at("sizes").items()) {
      const bool is_fixed = tag_of(size) == "as_int";
      const Item hint = is_fixed ? size : size.at(0).find("hint");
      example.push_back(hint.is_given() ? hint.at("as_int").as_integer() : 2);
      if (example.back() < 0) invalid(R"(the input "{}" has a negative extent)", name);
      input.shape->push_back(is_fixed ? example.back() : Shape::free);
    }
  }
  return examples;
}

}  // namespace

ImportedModel import_exported(const Source& source) {
  const auto file = std::make_shared<Export>();
  file->archive = std::make_shared<Archive>(io::ZipMember{source.bytes});
  const std::vector<std::string> names = graph_names(*file->archive);
  file->name = !source.options.signature.empty() ? source.options.signature
               : names.empty()                   ? ""
                                                 : names[0];
  read_graph(*file);

  Program program{"torch.export"};
  const std::vector<Shape> examples = read_inputs(*file, program.inputs);
  // Which buffers are written to shows only when the graph is run. Most graphs write to none.
  struct NeedsState {};
  program.run = [&](Trace& trace, const Values& values) {
    Program::Results results = run_graph(*file, trace, values, &program.states);
    if (!program.states.empty()) throw NeedsState();
    return results;
  };
  const auto run = [file](Trace& trace, const Values& values) {
    return run_graph(*file, trace, values, nullptr);
  };
  Translation translation;
  try {
    translation = translate(source, program, examples);
  } catch (const NeedsState&) {
    for (const Program::State& state : program.states) file->buffers.push_back(state.name);
    program.run = run;
    translation = translate(source, program, examples);
  }
  ImportedModel& model = translation.model;
  if (names.size() > 1) model.signatures = names;
  if (translation.is_general) return std::move(model);

  // A lowering had to fix a size that the file leaves free.
  if (model.inputs.size() != program.inputs.size() ||
      model.initial_state.size() != program.states.size() ||
      !std::ranges::equal(model.inputs, program.inputs, {}, &TensorInfo::name, &TensorInfo::name)) {
    unsupported(
        "a part of this model runs only at fixed sizes; give the shapes of the inputs (--shape)");
  }
  file->archive = Archive::copy_of(source.bytes);
  program.run = run;
  model.graph = {};
  for (TensorInfo& output : model.outputs) {
    if (output.shape) output.shape = Shape::filled(output.shape->rank(), Shape::free);
  }
  const size_t count = program.inputs.size() + program.states.size();
  model.specializer = make_specializer(source, std::move(program),
                                       std::vector<Specializer::Input>(count), source.bytes.size());
  return std::move(model);
}

}  // namespace forerun::import::torch
