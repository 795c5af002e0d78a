// The attributes of a module that a call changes, which are the model's state.
#pragma once

#include "import/torch/program.h"
#include "import/torch/script/interpreter.h"

namespace forerun::import::torch {

// How a call changes an attribute: what it holds may be written to, or it may be replaced.
enum class Change : uint8_t { kept, written, replaced };

// All attributes of a tree of objects, in an order that is the same for each reading of a file.
class ModuleAttributes {
 public:
  ModuleAttributes(Trace& trace, Interpreter& interpreter);

  size_t size() const { return attributes_.size(); }
  // Adds what `changes` do to each attribute, and says whether any of it is new.
  bool note(const Heap::Changes& changes, std::vector<Change>& noted);

  // These three take one entry for each attribute. What the file holds becomes the initial state.
  // A slot is one tensor or number within an attribute, or a whole attribute that holds no tensor.
  std::vector<Program::State> slots(const std::vector<Change>& state);
  // Gives them one value for each slot, or with none makes them unknown.
  void set(const std::vector<Change>& state, std::span<const Value> values);
  Values get(const std::vector<Change>& state);

 private:
  struct Attribute {
    std::string path;
    Compound* owner;
    size_t index;
    Item initial;
  };
  // What an attribute holds, or may hold where it is None.
  struct Layout {
    bool is_list = false;
    std::vector<bool> are_numbers;
    bool is_literal = false;  // Then it has one slot, in the form of script/literals.h.
  };

  void collect(const Item& object, const std::string& prefix, int depth);
  Layout layout_of(const Attribute& attribute);
  Value encoded(const Attribute& attribute);
  Items parts_of(const Attribute& attribute, const Layout& layout);

  Trace& trace_;
  Code& code_;
  std::vector<Attribute> attributes_;
  std::unordered_map<const Compound*, bool> seen_;
};

}  // namespace forerun::import::torch
