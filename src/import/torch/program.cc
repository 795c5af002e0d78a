#include "import/torch/program.h"

#include "graph/arrange.h"
#include "import/torch/tensors.h"

namespace forerun::import::torch {
namespace {

// Gives the next state.
Values run(Trace& trace, const Program& program, const Values& inputs) {
  Program::Results results = program.run(trace, inputs);
  declare_outputs(trace, results.outputs);
  return std::move(results.state);
}

// The state is among the inputs and outputs, as its types may change from run to run.
Specialization specialize(const Source& source, LoadOptions& options, const Program& program,
                          std::span<const Tensor> examples, const Types& types) {
  Trace trace(source);
  Values inputs;
  std::vector<std::string> names;
  for (const TensorInfo& input : program.inputs) names.push_back(input.name);
  for (const Program::State& state : program.states) names.push_back("state " + state.name);
  options.inputs = names;
  for (size_t index = 0; index < types.size(); ++index) {
    inputs.push_back(
        trace.translator.input({names[index], types[index].dtype, types[index].shape}));
    trace.guards.add_input(inputs.back(), examples[index]);
  }
  const Values next = run(trace, program, inputs);
  for (size_t index = 0; index < next.size(); ++index) {
    const std::string name = "next " + names[program.inputs.size() + index];
    trace.translator.output(name, next[index]);
    if (!options.outputs.empty()) options.outputs.push_back(name);
  }
  Graph guards = trace.guards.graph();
  return {trace.translator.finish(program.format).graph, std::move(guards)};
}

}  // namespace

Value output_value(Trace& trace, const Item& item) {
  Values causes;
  collect_unknowns(trace, item, causes);
  if (!causes.empty()) return causes[0];
  if (item.is_number()) return item.as_value(trace.builder(), item.number_type());
  if (item.is(Item::complex)) return stack({read(trace, item.at(0)), read(trace, item.at(1))}, -1);
  return read(trace, item);
}

void add_requirements(Trace& trace, Program::Results& results) {
  if (results.outputs.empty()) return;
  results.outputs[0].value = trace.after_requirements(results.outputs[0].value);
}

void declare_outputs(Trace& trace, const std::vector<Program::Output>& outputs) {
  for (size_t index = 0; index < outputs.size(); ++index) {
    const auto& [value, key] = outputs[index];
    trace.translator.output(fmt::format("output_{}", index), value, {},
                            std::vector<std::string>(key.empty() ? 0 : 1, key));
  }
}

Item offer(Trace& trace, const std::string& name, const Item& item) {
  if (!item.is(Item::tensor) && !item.is(Item::unknown)) return item;
  const Value value = output_value(trace, item);
  const Value named = trace.translator.name(name, value);
  return named == value ? item : trace.heap.tensor(named);
}

Translation translate(const Source& source, const Program& program,
                      const std::vector<Shape>& examples) {
  Trace trace(source);
  Translator& translator = trace.translator;
  Values inputs;
  for (size_t index = 0; index < examples.size(); ++index) {
    const Value input = inputs.emplace_back(translator.input(program.inputs[index]));
    const Shape& shape = input.type().is_static() ? input.shape() : examples[index];
    trace.guards.add_input(input, Tensor::describe(input.dtype(), shape));
  }
  for (const auto& [name, initial, is_read_by_value] : program.states) {
    inputs.push_back(translator.state(translator.add_state(initial, {}, name)));
    trace.guards.add_input(inputs.back(), is_read_by_value
                                              ? initial
                                              : Tensor::describe(initial.dtype(), initial.shape()));
  }
  bool keeps_types = true;
  const Values next = run(trace, program, inputs);
  for (size_t index = 0; index < next.size(); ++index) {
    keeps_types = keeps_types && next[index].type() == translator.state(index).type();
    translator.state(index) = next[index];
  }
  return {translator.finish(program.format), keeps_types && trace.guards.empty()};
}

std::shared_ptr<const Specializer> make_specializer(const Source& source, Program program,
                                                    std::vector<Specializer::Input> inputs,
                                                    size_t file_size) {
  LoadOptions options = source.options;
  options.shapes.clear();
  const auto translate = [=, program = std::move(program)](std::span<const Tensor> examples,
                                                           const Types& types,
                                                           Evaluator evaluator) {
    LoadOptions own = options;
    try {
      return specialize({{}, "", own, evaluator}, own, program, examples, types);
    } catch (const Error& error) {
      // The file was consistent as far as could be seen at load, so the inputs are at fault.
      if (error.kind() != Error::Kind::invalid_model) throw;
      throw Error(Error::Kind::usage, error.what());
    }
  };
  return std::make_shared<const Specializer>(Specializer{std::move(inputs), file_size, translate});
}

}  // namespace forerun::import::torch
