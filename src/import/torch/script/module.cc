#include "import/torch/script/module.h"

#include <algorithm>

#include "import/torch/pickle.h"
#include "import/torch/script/attributes.h"
#include "import/torch/script/signature.h"

namespace forerun::import::torch {
namespace {

// What a survey learns of one method.
struct Method {
  std::shared_ptr<Archive> archive;
  std::string name;
  std::vector<Parameter> parameters;
  std::vector<Change> state;
  std::optional<size_t> output_count;
};

std::vector<std::string> methods_of(Interpreter& interpreter) {
  const std::string name(interpreter.module().as_compound().type);
  const Code::Class* type = interpreter.code().find_class(name);
  if (type == nullptr) invalid("the source of the class {} is missing", name);
  for (const char* hooks : {"__forward_hooks__", "__forward_pre_hooks__"}) {
    if (interpreter.code().find_member(*type, hooks)) {
      unsupported("hooks on the outermost module are not supported; wrap it in another module");
    }
  }
  std::vector<std::string> methods = type->methods;
  std::erase_if(methods, [](const std::string& method) { return method.starts_with('_'); });
  return methods;
}

const Routine& find_method(Interpreter& interpreter, const std::string& name) {
  if (const Routine* method = interpreter.find_method(interpreter.module(), name)) return *method;
  std::string known;
  for (const std::string& other : methods_of(interpreter))
    known += (known.empty() ? "" : ", ") + other;
  misuse(R"(the module has no method "{}"; choose one as the signature: {})", name, known);
}

std::vector<Argument> make_arguments(Trace& trace, Interpreter& interpreter,
                                     const std::vector<Parameter>& parameters,
                                     const Values& values) {
  std::vector<Argument> arguments{{interpreter.module()}};
  const Value* next = values.data();
  for (const Parameter& parameter : parameters) {
    arguments.push_back({make_argument(trace, parameter, next)});
  }
  return arguments;
}

Program::Results run_method(const Method& method, Trace& trace, const Values& values,
                            size_t input_count) {
  Interpreter interpreter(trace, *method.archive);
  ModuleAttributes attributes(trace, interpreter);
  if (values.size() > input_count)
    attributes.set(method.state, std::span(values).subspan(input_count));
  const Routine& routine = find_method(interpreter, method.name);
  Program::Results results;
  const Heap::Changes changes = trace.heap.attempt([&] {
    const Item result =
        interpreter.call(routine, make_arguments(trace, interpreter, method.parameters, values));
    flatten_result(trace, result, routine.result_type, "", results.outputs);
    results.state = attributes.get(method.state);
    add_requirements(trace, results);
  });
  const auto is_refused = [](const Program::Output& output) {
    return Translator::is_refused(output.value);
  };
  if (std::ranges::any_of(results.outputs, is_refused)) return results;
  if (std::vector<Change> noted = method.state; attributes.note(changes, noted)) {
    unsupported("a call changes an attribute in a way that could not be seen at load");
  }
  if (method.output_count.value_or(results.outputs.size()) != results.outputs.size()) {
    unsupported(
        "these inputs give {} outputs, and the model was loaded for {}; load it with their shapes",
        results.outputs.size(), *method.output_count);
  }
  return results;
}

// An input that goes straight into a layer with weights shows what it is meant to be.
void guess_from_use(const Invocation& use, Value input, Parameter& leaf) {
  if (leaf.shape || use.arguments.size() < 2) return;
  const Item &first = use.arguments[0].item, &second = use.arguments[1].item;
  if (use.name.starts_with("embedding") && second.value() == input) leaf.dtype = DType::int64;
  if (first.value() != input || !second.is(Item::tensor)) return;
  const Shape& weights = second.as_view().value.shape();
  const bool convolves = use.name == "conv1d" || use.name == "conv2d" || use.name == "conv3d";
  if (weights.rank() < 2 || !(convolves || use.name == "linear")) return;
  leaf.shape = Shape::filled(weights.rank(), Shape::free);
  const bool has_groups =
      use.arguments.size() > 6 && !use.arguments[6].item.is_same(Item::of_integer(1));
  if (!has_groups) (*leaf.shape)[1] = weights[1];
}

// Runs methods on unknown inputs, until no more attributes turn out to be state.
class Survey {
 public:
  Survey(const Source& source, Method& method)
      : trace_(source),
        interpreter_(trace_, *method.archive),
        attributes_(trace_, interpreter_),
        method_(method) {
    trace_.is_survey = true;
    const LoadOptions& options = source.options;
    const Routine& routine = find_method(interpreter_, method.name);
    method.parameters = read_parameters(interpreter_.code(), routine, options.inputs);
    method.state.resize(attributes_.size());
    read_traced_inputs();
    for (const std::string& other : options.signatures) {
      const Routine& another = find_method(interpreter_, other.empty() ? "forward" : other);
      std::vector<Parameter> parameters = read_parameters(interpreter_.code(), another, {});
      explore(another, parameters);
    }
    explore(routine, method.parameters);
    slots_ = attributes_.slots(method.state);

    Values inputs;
    const std::vector<Parameter*> leaves = leaves_of(method.parameters);
    for (Parameter* leaf : leaves) {
      inputs.push_back(trace_.translator.input({leaf->name, leaf->dtype}));
      if (inputs.back().has_rank() && leaf->kind == Parameter::tensor)
        leaf->shape = inputs.back().shape();
    }
    attributes_.set(method.state, {});
    const Item result =
        interpreter_.call(routine, make_arguments(trace_, interpreter_, method.parameters, inputs));
    if (flatten_result(trace_, result, routine.result_type, "", outputs_))
      method.output_count = outputs_.size();
    for (const Invocation& use : interpreter_.uses_of_inputs()) {
      for (size_t index = 0; index < leaves.size(); ++index)
        guess_from_use(use, inputs[index], *leaves[index]);
    }
  }

  const std::vector<Program::State>& slots() const { return slots_; }
  std::vector<std::string> methods() { return methods_of(interpreter_); }

  // Refuses the operators that are missing, and gives outputs of which only the names are known.
  ImportedModel finish(const std::string& format) {
    declare_outputs(trace_, outputs_);
    ImportedModel model = trace_.translator.finish(format);
    model.graph = {};
    return model;
  }

 private:
  void read_traced_inputs() {
    if (!method_.archive->contains("traced_inputs.pkl")) return;
    const Item examples =
        read_pickle(trace_, *method_.archive, "traced_inputs", [](const Item&, const Item&) {
        }).find(method_.name);
    if (!examples.is(Item::list) || examples.items().size() != method_.parameters.size()) return;
    for (size_t index = 0; index < method_.parameters.size(); ++index) {
      learn_from(examples.at(index), method_.parameters[index]);
    }
  }

  void explore(const Routine& routine, std::vector<Parameter>& parameters) {
    ++trace_.builder().nesting;  // Its tensors take no names.
    for (bool has_learnt = true; has_learnt;) {
      Interpreter fresh(trace_, *method_.archive);
      ModuleAttributes attributes(trace_, fresh);
      attributes.set(method_.state, {});
      const Values inputs(leaves_of(parameters).size(), trace_.unknown({}).value());
      const std::vector<Argument> arguments = make_arguments(trace_, fresh, parameters, inputs);
      const Heap::Changes changes = trace_.heap.attempt([&] { fresh.call(routine, arguments); });
      has_learnt = attributes.note(changes, method_.state);
      for (size_t index = 0; index < parameters.size(); ++index) {
        learn_from(arguments[index + 1].item, parameters[index]);
      }
    }
    --trace_.builder().nesting;
  }

  Trace trace_;
  Interpreter interpreter_;
  ModuleAttributes attributes_;
  Method& method_;
  std::vector<Program::State> slots_;
  std::vector<Program::Output> outputs_;
};

// The translation for the inputs' examples, if there are any and they suit the model.
std::optional<Translation> translate_examples(const Source& source, Program program, bool guesses) {
  constexpr int64_t usual_extent = 224;
  std::vector<Shape> examples;
  for (TensorInfo& input : program.inputs) {
    if (!input.shape && !guesses) return std::nullopt;
    if (!input.shape)
      input.shape = input.name.ends_with("_0") ? Shape{3, -1, -1} : Shape{1, 3, -1, -1};
    Shape& example = examples.emplace_back(*input.shape);
    if (example.rank() > 0 && example[0] == Shape::free) example[0] = 1;
    std::ranges::replace(example, Shape::free, usual_extent);
    if (guesses) input.shape = example;
  }
  try {
    return translate(source, program, examples);
  } catch (const Error& error) {
    if (guesses && error.kind() == Error::Kind::unsupported) throw;
    return std::nullopt;
  }
}

}  // namespace

ImportedModel import_script(const Source& source) {
  const std::string& signature = source.options.signature;
  Method method{Archive::copy_of(source.bytes), signature.empty() ? "forward" : signature};
  Survey survey(source, method);

  Program program{"TorchScript"};
  std::vector<Specializer::Input> inputs;
  for (const Parameter* leaf : leaves_of(method.parameters)) {
    program.inputs.push_back({leaf->name, leaf->dtype, leaf->shape});
    inputs.push_back({leaf->kind == Parameter::tensor, leaf->kind == Parameter::number});
  }
  program.states = survey.slots();
  for (const Program::State& state : program.states)
    inputs.push_back({true, state.is_read_by_value});
  const auto shared = std::make_shared<Method>(method);
  program.run = [shared, count = program.inputs.size()](Trace& trace, const Values& values) {
    return run_method(*shared, trace, values, count);
  };

  const std::vector<std::string> methods = survey.methods();
  ImportedModel model = method.output_count ? survey.finish(program.format) : ImportedModel();
  // The stated shapes are only examples, which the options' own have replaced already.
  LoadOptions options = source.options;
  options.shapes.clear();
  options.inputs.clear();
  for (const TensorInfo& input : program.inputs) options.inputs.push_back(input.name);
  const Source stated{source.bytes, source.path, options, source.evaluator, source.layer_table};
  if (std::optional<Translation> example =
          translate_examples(stated, program, !method.output_count)) {
    const bool holds = example->is_general && method.output_count &&
                       example->model.initial_state.size() == program.states.size();
    model = std::move(example->model);
    if (!holds) model.graph = {};
    for (TensorInfo& output : model.outputs) output.shape = holds ? output.shape : std::nullopt;
    if (!method.output_count && options.outputs.empty())
      shared->output_count = model.outputs.size();
  } else if (!method.output_count) {
    unsupported("the number of outputs depends on the inputs; give their shapes (--shape)");
  }

  model.inputs = program.inputs;
  model.ignored_inputs.clear();
  model.signatures = methods;
  model.initial_state.clear();
  model.state_names.clear();
  for (const Program::State& state : program.states) {
    model.initial_state.push_back(state.initial);
    model.state_names.push_back(state.name);
  }
  model.specializer =
      make_specializer(source, std::move(program), std::move(inputs), source.bytes.size());
  return model;
}

}  // namespace forerun::import::torch
