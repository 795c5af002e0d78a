// Writes the source of one kernel, in the dialect of prelude.h, and gathers what it is launched
// with.
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "backends/gpu/expression.h"
#include "backends/gpu/index_map.h"

namespace forerun::gpu {

// What `$name` stands for in a piece of source.
struct Substitution {
  Substitution(std::string_view key, std::string_view value) : name(key), text(value) {}
  Substitution(std::string_view key, std::integral auto value)
      : name(key), text(std::to_string(static_cast<int64_t>(value))) {}

  std::string_view name;
  std::string text;
};
using Names = std::vector<Substitution>;

Names operator+(Names first, const Names& second);
// Names that are not given stay as they are.
std::string substitute(std::string_view text, const Names& names);

// "float", "vec4", "int" or "ivec4". Every type that is not a float is computed as an int.
std::string_view type_name(DType dtype, int width = 1);
// Exact, for infinities and NaN too.
std::string float_text(float value);
// A quad of `type` whose lanes are `lane` with $lane as x to w, and $place as 0 to 3.
std::string lanes_text(std::string_view type, std::string_view lane);
// An int cut down to the range of an integer type, as a cast in C does.
std::string wrapped_text(DType dtype, const std::string& value);

// Sizes that may differ between nodes or between input shapes are uniforms, so that one compiled
// kernel serves them all. The same calls in the same order give the same text.
class Kernel {
 public:
  explicit Kernel(Plan& plan) : plan_(plan) {}

  // Adds a function, and gives the new name that `$self` in it stands for.
  std::string define(std::string_view text, const Names& names);
  void share(std::string_view type, std::string_view name, int64_t count);
  void set_main(std::string_view body, const Names& names, int threads, int64_t groups);

  void take_a_core() { step_.takes_a_core = true; }

  std::string uniform(int64_t value);
  // The last arguments of `peel`.
  std::string extent(int64_t value);

  // Each of these gives the name of a function.
  // int (int i)
  std::string index_function(const IndexMap& map);
  // T (int i): element i, or the quad from i on.
  std::string reader(const ExpressionRef& x, int width = 1);
  // T (int i, T value): the same, given the value of `source`, which x reads through formulas.
  std::string finisher(const ExpressionRef& x, const Expression& source);
  // void (int i, T value): writes at the place that the map gives.
  std::string writer(const BufferRef& buffer, const IndexMap& map, int width = 1);
  // void (int low, int high): makes the run fail, given the two words of the number at fault.
  std::string reporter(Fault fault);

  Step finish(const StepTime& label) &&;

 private:
  struct Reader {
    ExpressionRef expression;
    int width;
    std::string name;
  };

  std::string bind(const BufferRef& buffer, std::string_view type, bool writes);
  std::string define_reader(const ExpressionRef& x, int width);
  std::string define_formula(const Expression& x, int width, const Expression* source);
  std::string define_load(const BufferRef& buffer, int width);
  std::string define_store(const BufferRef& buffer, int width);

  Plan& plan_;
  Step step_;
  std::vector<Reader> readers_;
  int function_count_ = 0;
};

// The heavy expression that x is, or that it reads through formulas alone. Null if there is none.
const Expression* heavy_source(const Expression& x);

}  // namespace forerun::gpu
