// The source of a TorchScript archive: a small part of Python, which PyTorch prints from its
// graphs.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "import/torch/archive.h"
#include "import/torch/heap.h"

namespace forerun::import::torch {

struct Expression {
  enum Kind : uint8_t {
    literal,
    variable,
    global,     // `text` is the whole dotted name.
    attribute,  // (object)
    subscript,  // (object, indices...)
    call,       // (function, arguments...)
    list,       // Also a tuple.
    dict,       // (key, value, key, value...)
  };
  Kind kind = literal;
  std::string text;
  std::vector<Expression> operands;
  Item constant;
  size_t slot = 0;      // Of a variable, among its function's.
  std::string keyword;  // Where it is an argument that is passed by name.

  bool is_global(std::string_view name) const { return kind == global && text == name; }
  // Of a type: "Tuple" in Tuple[int, int].
  const std::string& head() const { return kind == subscript ? operands[0].text : text; }
};

struct Statement;
using Block = std::vector<Statement>;

struct Statement {
  enum Kind : uint8_t { evaluate, assign, give, branch, while_loop, for_loop };
  Kind kind = evaluate;
  Expression value;  // Also a condition, or a count.
  Expression target;
  Block body;
  Block otherwise;
  // The variables that first appear within it. A branch gives some of them to what follows.
  size_t first_slot = 0;
  size_t end_slot = 0;
};

// A parameter of a function, or an attribute of a class.
struct Declaration {
  std::string name;
  Expression type;
  std::optional<Expression> fallback;
};

struct Routine {
  std::vector<Declaration> parameters;  // They are the first variables.
  Expression result_type;
  Block body;
  size_t slot_count = 0;
};

Routine parse_routine(std::string_view source, Heap& heap);
// "name : type = value", of which either part after the name may be missing.
Declaration parse_declaration(std::string_view line, Heap& heap);

// The classes and functions of an archive. Each is parsed when it is first asked for.
class Code {
 public:
  struct Class {
    std::string_view base;
    std::vector<std::string_view> members;  // The lines that are not of methods.
    std::vector<std::string> methods;
  };

  Code(Archive& archive, Heap& heap) : archive_(archive), heap_(heap) {}

  // By qualified name, as in "__torch__.net.Block.forward". Null if there is none.
  const Routine* find_routine(const std::string& name);
  const Class* find_class(const std::string& name);
  std::optional<Declaration> find_member(const Class& type, std::string_view name);
  // All members, which in a named tuple are its fields.
  std::vector<Declaration> members(const Class& type);

 private:
  struct Definition {
    std::string_view source;
    std::optional<Routine> parsed;
  };

  void index_file_of(const std::string& name);

  Archive& archive_;
  Heap& heap_;
  std::map<std::string, bool> indexed_;
  std::map<std::string, Class> classes_;
  std::map<std::string, Definition> routines_;
};

}  // namespace forerun::import::torch
