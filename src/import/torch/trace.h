// One translation of a PyTorch program. It is run on symbols, and leaves a graph behind.
#pragma once

#include <string>

#include "import/common/translator.h"
#include "import/torch/guards.h"
#include "import/torch/heap.h"

namespace forerun::import::torch {

// Thrown where the program itself raises an exception.
struct Raised : Error {
  explicit Raised(const std::string& message)
      : Error(Kind::usage, "the model raises an exception: " + message) {}
};

// Calls a function when its scope is left, in whichever way.
template <class Action>
class OnExit {
 public:
  explicit OnExit(Action action) : action_(std::move(action)) {}
  ~OnExit() { action_(); }
  OnExit(const OnExit&) = delete;
  OnExit& operator=(const OnExit&) = delete;

 private:
  Action action_;
};

class Trace {
 public:
  explicit Trace(const Source& source);

  Builder& builder() { return translator.builder(); }

  // A number, or a tensor that holds one, as a literal where the shapes of the inputs decide it.
  Item settle(const Item& number);
  // The same, but it refuses a number that depends on the data.
  Item fix(const Item& number);
  Ints fix(Value integers);

  // An item that follows from `causes`, of which nothing more is known.
  Item unknown(const Values& causes, View* shares = nullptr, bool may_be_none = false);
  // An unknown that refuses the model if an output needs it.
  Item refusal(const Error& cause);

  // Makes a run fail as `failure` says, unless the boolean holds.
  void require(Value holds, const Raised& failure);
  // The same value, which a run gives only if all that was required holds.
  Value after_requirements(Value value);

  Translator translator;
  Heap heap;
  Guards guards;

  // A survey runs a program on unknown inputs, to learn what it takes, keeps and gives.
  bool is_survey = false;
  // How many branches and loops are open that a run may never enter.
  int uncertainty = 0;
  // The era in which each open loop of the graph began, the outermost first.
  std::vector<int64_t> loop_eras;
  // Of the operators: older files mean something else by a few.
  int64_t version = INT64_MAX;

 private:
  Compound& first_failure_;  // Counts `messages_` from 1.
  std::vector<std::string> messages_;
};

}  // namespace forerun::import::torch
