// Runs TorchScript on symbols. What the inputs' types and shapes decide is done at once, so calls
// are inlined and loops unrolled. What their data decides becomes a branch or a loop of the graph.
#pragma once

#include <unordered_map>

#include "import/torch/operators.h"
#include "import/torch/script/syntax.h"

namespace forerun::import::torch {

class Interpreter {
 public:
  // Reads the constants and the tree of objects.
  Interpreter(Trace& trace, Archive& archive);

  Code& code() { return code_; }
  const Item& module() const { return module_; }
  // Null if the object's class has no such method.
  const Routine* find_method(const Item& object, const std::string& name);
  // An argument that is unset takes its default.
  Item call(const Routine& routine, const std::vector<Argument>& arguments);

  // The operators that a survey has applied to the inputs themselves.
  const std::vector<Invocation>& uses_of_inputs() const { return uses_of_inputs_; }

 private:
  // Where a function is within one block.
  struct Position {
    const Block* block;
    size_t next = 0;
    const Statement* loop = nullptr;  // The loop whose body the block is.
    int64_t step = 0;
    int64_t steps = 0;
    bool is_branch = false;
  };
  using Positions = std::vector<Position>;

  // Thrown by a branch that must take more along than the branch that it lies in.
  struct NeedsMore {};

  // In statements.cc.
  void resume(Positions positions);
  void execute(const Statement& statement, Positions& positions);
  void execute_branch(const Statement& statement, Positions& positions);
  // Starts the next step of the loop, if there is one.
  void continue_loop(Position position, Positions& positions);
  void defer_loop(const Statement& statement, const Item& count);
  Item condition(const Expression& expression);
  void assign(const Expression& target, const Item& item);
  void forget_variables(size_t first, size_t end);
  Item& variable(size_t slot);

  // In interpreter.cc.
  Item evaluate(const Expression& expression);
  Item known(const Item& item);
  Item global(const std::string& name);
  Item attribute(const Item& object, const std::string& name);
  Item evaluate_call(const Expression& expression);
  std::optional<Item> evaluate_typed(const std::string& name, const Expression& call);
  Item is_instance(const Item& item, const Expression& type);
  Item call_global(const std::string& name, std::vector<Argument> arguments);
  Item call_method(const Item& object, const std::string& name, std::vector<Argument> arguments);
  Item apply_operator(const std::string& name, std::vector<Argument> arguments);
  void restore(const Item& object, const Item& state);
  void name_modules(const Item& object, const std::string& path, int depth);

  Trace& trace_;
  Heap& heap_;
  Code code_;
  Item constants_;
  Item module_;
  std::vector<Compound*> frames_;  // The variables of each open call, and then its result.
  std::unordered_map<const Compound*, std::string> paths_;
  std::string path_;         // Of the module whose method runs.
  size_t result_count_ = 1;  // How many results the current statement unpacks.
  int depth_ = 0;
  std::vector<Invocation> uses_of_inputs_;
};

// Counts one level of the interpreter's own recursion, for as long as it lives.
class Level {
 public:
  explicit Level(int& depth);
  ~Level() { --depth_; }
  Level(const Level&) = delete;
  Level& operator=(const Level&) = delete;

 private:
  int& depth_;
};

}  // namespace forerun::import::torch
