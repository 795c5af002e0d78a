// Lowers nodes of any kind, and holds what they share: functions, variables and tables.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "core/function_ref.h"
#include "import/common/translator.h"
#include "import/tensorflow/assertions.h"
#include "import/tensorflow/item.h"
#include "import/tensorflow/network.h"
#include "import/tensorflow/regions.h"
#include "import/tensorflow/saved_model.h"
#include "platform/mapped_file.h"

namespace forerun::import::tensorflow {

struct Table;

// A variable, or a lookup table.
struct Resource {
  std::string_view name;
  std::vector<std::string_view> saved_as;  // Its key and slice in the checkpoint.
  std::string key;                         // Without those, its key if that is not its name.
  Value current;                           // Absent until it is read or set.
  std::optional<size_t> state;             // Its index in the model's state.
  bool is_assigned = false;
  std::optional<std::string_view> container;
  std::shared_ptr<Table> table;
};

// A function of the graph's library.
struct Routine {
  explicit Routine(const Proto& function);

  Network network;
  Regions regions;
};

// The functions of a graph, each parsed when it is first called.
class Library {
 public:
  explicit Library(const Proto& graph);

  bool has(std::string_view name) const { return functions_.contains(name); }
  const Routine& get(std::string_view name);

 private:
  std::unordered_map<std::string_view, Proto::Bytes> functions_;
  std::unordered_map<std::string_view, Routine> routines_;
};

// What the graph and all of its functions share.
class Session {
 public:
  Session(Translator& translator, Library& library, const SavedModel& model)
      : translator_(translator), library_(library), model_(model) {}

  Builder& builder() { return translator_.builder(); }

  // The results of any node but an input or the end of a region.
  Items lower(const NodeDef& node, const Items& inputs);
  Items call(std::string_view function, const Items& arguments);

  // Gives what `lower` gives, or one refused item if that throws or if one of `inputs` is refused.
  Items guarded(const NodeDef& node, const Items& inputs, FunctionRef<Items()> lower);

  // The tensor that an item is. Throws on any other item.
  Value tensor(const Item& item);
  Values tensors(const Items& items);

  // As `if_else` and `while_loop`. The variables among `reach` go through the bodies too.
  Items branch(Value condition, const Items& reach, FunctionRef<Items()> if_true,
               FunctionRef<Items()> if_false);
  Items loop(const Items& initial, const Items& reach, FunctionRef<Value(const Items&)> condition,
             FunctionRef<Items(const Items&)> body);

  // Assignments before this call give variables their initial values. After it, they change the
  // variables that are named here, which become the model's state; of others they are only noted.
  void begin_run(const std::set<std::string_view>& stateful);
  // Gives the names of all the variables that were assigned since then.
  std::set<std::string_view> end_run();

  // Those that have been lowered in the current body, and that no result has been given yet.
  Assertions assertions;

  // Counts work, as inlined functions and repeated loop bodies can outgrow the file without bound.
  void spend(size_t nodes);

  // Resources go by their shared names. A variable is loaded when it is first read.
  Resource& resource(std::string_view name);
  Value read(Resource& variable);
  void write(Resource& variable, Value value);
  bool is_running() const { return is_running_; }
  // The file among a SavedModel's assets that has the last part of `path` for its name.
  std::shared_ptr<const io::MappedFile> asset(std::string_view path) const;

 private:
  Items lower_unknown(const NodeDef& node, const Items& inputs);

  Translator& translator_;
  Library& library_;
  const SavedModel& model_;
  std::map<std::string_view, Resource> resources_;
  bool is_running_ = false;
  int call_depth_ = 0;
  size_t spent_ = 0;
};

// The operators that take or give other items than tensors, by subject.
struct ItemOperator {
  using Lowering = Items (*)(Session&, const NodeDef&, const Items&);
  std::string_view name;
  Lowering lower;
};
using ItemOperators = std::span<const ItemOperator>;
ItemOperators control_operators();
ItemOperators resource_operators();
ItemOperators table_operators();
ItemOperators complex_operators();

// An ordinary operator on inputs of which some are complex.
Items lower_on_complex(Session& session, const NodeDef& node, const Items& inputs);
// Notes that an ordinary operator gives noise, or spares the noise of dropout that is off.
void follow_noise(const NodeDef& node, const Items& inputs, Item& result);

// The input at `index`, which must be there.
const Item& input(const Items& inputs, size_t index);

bool has_node_type(std::string_view type);
// The types of all the nodes that can be imported.
std::vector<std::string> node_types();

}  // namespace forerun::import::tensorflow
