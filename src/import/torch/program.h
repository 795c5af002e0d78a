// What both readers make of a file, and how it becomes a graph: at once, or for each kind of
// inputs.
#pragma once

#include <functional>
#include <memory>

#include "import/common/specializer.h"
#include "import/torch/trace.h"

namespace forerun::import::torch {

struct Program {
  struct State {
    std::string name;
    Tensor initial;
    bool is_read_by_value = false;  // It is a number, or a value that the program may branch on.
  };
  struct Output {
    Value value;
    std::string key;  // In a dictionary or a named tuple. May be empty.
  };
  struct Results {
    std::vector<Output> outputs;
    Values state;
  };

  std::string format;
  std::vector<TensorInfo> inputs;
  std::vector<State> states;
  // Runs it on the inputs and then the state.
  std::function<Results(Trace&, const Values&)> run;
};

// An output's value, or the placeholder of what is not known of it.
Value output_value(Trace& trace, const Item& item);

// Makes the results depend on all that the program has required so far.
void add_requirements(Trace& trace, Program::Results& results);

// Declares the outputs as "output_0" and so on, with their keys as aliases.
void declare_outputs(Trace& trace, const std::vector<Program::Output>& outputs);

// Gives a tensor a name that users can ask for or feed, and gives what to go on with.
Item offer(Trace& trace, const std::string& name, const Item& item);

struct Translation {
  ImportedModel model;
  bool is_general = true;  // Otherwise it holds only for some inputs, such as the examples.
};

// For the stated inputs, of which `examples` has one shape each.
Translation translate(const Source& source, const Program& program,
                      const std::vector<Shape>& examples);

// The program must own the bytes of its file, which has `file_size` of them.
std::shared_ptr<const Specializer> make_specializer(const Source& source, Program program,
                                                    std::vector<Specializer::Input> inputs,
                                                    size_t file_size);

}  // namespace forerun::import::torch
