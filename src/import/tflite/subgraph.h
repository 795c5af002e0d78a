// Translates the operators of one TFLite subgraph, and holds the value of each of its tensors.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "import/common/translator.h"
#include "import/tensorflow/assertions.h"
#include "import/tflite/file.h"

namespace forerun::text {
class Vocabulary;
}

namespace forerun::import::tflite {

// What the subgraphs of a model share while it is imported.
struct Session {
  const File& file;
  Translator& translator;

  // A resource variable, whose handle is its place in `variables`.
  struct Variable {
    std::string name;
    std::optional<size_t> state;  // Empty until it is first assigned.
  };
  std::vector<Variable> variables;
  // The states of the tensors that recurrent operators keep.
  std::map<const schema::TensorRecord*, size_t> variable_tensors;
  size_t state_count = 0;
  bool state_is_doubtful = false;

  struct Table {
    std::shared_ptr<const forerun::text::Vocabulary> keys;
    Value values;
  };
  std::map<int64_t, Table> tables;
  bool initializing = false;  // Within CALL_ONCE, where an assignment gives an initial value.

  int call_depth = 0;
  int64_t operator_count = 0;

  // The signatures of one load share the state that has a name.
  size_t add_state(const Tensor& initial, const std::string& name = {}) {
    ++state_count;
    return translator.add_state(initial, {}, translator.options().signatures.empty() ? "" : name);
  }
};

// The operands that Quantize and Dequantize take beside the tensor.
struct Grid {
  Value scale;
  Value zero_point;
};

class Subgraph {
 public:
  // The tensors of the entry subgraph are known to users by name.
  Subgraph(Session& session, int64_t index, bool is_entry);

  // Translates a subgraph as a function of `arguments`.
  static Values call(Session& session, int64_t index, const Values& arguments);

  Session& session() const { return session_; }
  Builder& builder() const { return session_.translator.builder(); }
  const schema::SubgraphRecord& record() const { return *record_; }
  const schema::TensorRecord& tensor(int64_t index) const;
  std::string name(int64_t tensor) const;
  schema::Code code(const schema::OperatorRecord& record) const;
  // The operator that has computed a tensor, or null.
  const schema::OperatorRecord* producer(int64_t tensor) const { return slot(tensor).producer; }

  // Gives an input its value.
  void bind(int64_t tensor, Value value) { slot(tensor).raw = value; }
  void translate_operators();
  void add_assertions(const tensorflow::Assertions& assertions);
  // A tensor as a result. The first that is asked for takes the assertions.
  Value result(int64_t tensor);

  // A tensor as it is stored, and as the float32 numbers that it stands for.
  Value raw(int64_t tensor);
  Value real(int64_t tensor);
  // The same, for the weights of a product whose other operand is not quantised.
  Value dynamic_range(int64_t tensor);
  // A complex tensor is two float ones, of which `raw` gives the first.
  Value imaginary(int64_t tensor) const { return slot(tensor).imaginary; }
  bool is_complex(int64_t index) const;
  Grid grid(int64_t tensor);
  // `value` in the type, and at the scale, that a tensor is declared with.
  Value stored(int64_t tensor, Value value, bool ties_away = true);

  // Calls `read`, whose errors get a tensor's name.
  template <class Read>
  auto about(int64_t tensor, const Read& read) const {
    const std::string tensor_name = name(tensor);
    try {
      return read();
    } catch (const Error& error) {
      throw error.within(fmt::format(R"(tensor "{}")", tensor_name));
    }
  }

 private:
  struct Slot {
    Value raw, real, dynamic_range, imaginary;
    Grid grid;
    const schema::OperatorRecord* producer = nullptr;
  };

  const Slot& slot(int64_t tensor) const;
  Slot& slot(int64_t tensor) { return const_cast<Slot&>(std::as_const(*this).slot(tensor)); }
  void define(int64_t tensor, Value value);
  Value* state(int64_t tensor) const;
  Value dequantize(int64_t tensor, bool dynamic_range);
  Grid read_grid(const schema::TensorRecord& record);
  Value dequantize_in_blocks(int64_t tensor, bool dynamic_range);
  Values bodies_of(const schema::OperatorRecord& record, Value refused);
  void translate(const schema::OperatorRecord& record);

  Session& session_;
  const schema::SubgraphRecord* record_;
  bool is_entry_;
  std::vector<Slot> slots_;
  tensorflow::Assertions assertions_;
};

}  // namespace forerun::import::tflite
