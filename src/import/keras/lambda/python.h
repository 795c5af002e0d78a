// What Python's operators, attributes and calls mean while a Lambda's code is translated.
//
// Values are `Config`s, and none ever changes. A tuple is a list, and a tensor is an index into the
// tensors so far. Numbers and lists are computed on the spot, and tensors become ops.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "import/keras/call.h"
#include "import/keras/lambda/bytecode.h"

namespace forerun::import::keras {

class Python {
 public:
  // The layer's own tensors keep their indices.
  explicit Python(const Call& layer) : layer_(layer), tensors_(layer.tensors()) {}

  Config of(Value value);
  const Masked& tensor(const Config& value) const;
  // The items of a list, or the slices of a tensor.
  std::vector<Config> items_of(const Config& value);

  // A file does not hold its function's globals, so these go by the names that people give them.
  Config global(std::string_view name) const;
  // The module or function of that dotted name, or the constant that it stands for.
  Config named(std::string path) const;
  Config attribute(const Config& object, std::string_view name);

  Config apply(Operator kind, const Config& left, const Config& right);
  Config negate(const Config& value);
  Config invert(const Config& value);
  // `callee` may also be a function as Keras stores it.
  Config call(const Config& callee, std::vector<Config> positional,
              const Config& keywords = Config(Config::dict));

  CopyBudget copies;

 private:
  Config call_named(std::string path, std::vector<Config> positional, Config keywords);
  // Python's, NumPy's and Keras's functions whose results are no tensors.
  std::optional<Config> call_built_in(std::string_view path, const std::vector<Config>& arguments);
  std::optional<Config> describe_tensor(std::string_view path, const Config& argument);
  Config shape_of_tensor(Value x);
  Config subscript(const Config& object, const Config& key);
  std::string path_in_its_version(std::string path) const;

  const Call& layer_;
  std::vector<Masked> tensors_;
  int depth_ = 0;
};

// Translates a function that Keras has stored as [code, defaults, closure].
Config interpret(Python& python, const Config& stored, std::vector<Config> positional,
                 const Config& keywords, const Config& offered = {});

bool is_number(const Config& value);
// The name of a value's type, for messages.
std::string type_of(const Config& value);

}  // namespace forerun::import::keras
