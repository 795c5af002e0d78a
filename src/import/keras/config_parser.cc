#include <limits>
#include <nlohmann/json.hpp>

#include "core/fail.h"
#include "import/keras/config.h"

namespace forerun::import::keras {
namespace {

constexpr size_t deepest = 200;

// What Python writes for the numbers that JSON lacks. The parser is given a stand-in for each, in
// a spelling that Python never writes.
struct SpecialNumber {
  std::string_view word;
  std::string_view stand_in;
  double value;
};
constexpr SpecialNumber special_numbers[] = {
    {"NaN", "0E0", std::numeric_limits<double>::quiet_NaN()},
    {"Infinity", "0E1", std::numeric_limits<double>::infinity()},
    {"-Infinity", "0E2", -std::numeric_limits<double>::infinity()},
};

std::string with_stand_ins(std::string_view json) {
  std::string result;
  result.reserve(json.size());
  bool quoted = false;
  while (!json.empty()) {
    std::string_view read = json.substr(0, quoted && json[0] == '\\' ? 2 : 1);
    std::string_view written = read;
    quoted = quoted != (read == "\"");
    for (const SpecialNumber& special : special_numbers) {
      if (!quoted && json.starts_with(special.word)) {
        read = special.word;
        written = special.stand_in;
      }
    }
    result += written;
    json.remove_prefix(read.size());
  }
  return result;
}

// The plain value within one of the dictionaries that Keras wraps Python's types in.
Config unwrapped(Config value) {
  const Config& name = value["class_name"];
  if (value["type"].equals("ndarray") && value.has("value")) return value.take("value");
  if (name.equals("__tuple__") || name.equals("TensorShape") || name.equals("__numpy__") ||
      name.equals("__tensor__")) {
    return value.has("items") ? value.take("items") : value.take("config").take("value");
  }
  return value;
}

}  // namespace

// Receives the events of nlohmann's parser.
class Config::Parser {
 public:
  Config result;

  bool null() { return add({}); }
  bool boolean(bool flag) { return add(of_flag(flag)); }
  bool number_integer(int64_t number) { return add(Config(whole, number)); }
  bool number_unsigned(uint64_t number) {
    return number_integer(static_cast<int64_t>(std::min<uint64_t>(number, INT64_MAX)));
  }
  bool number_float(double number, const std::string& spelling) {
    for (const SpecialNumber& special : special_numbers) {
      if (spelling == special.stand_in) number = special.value;
    }
    return add(of_number(number));
  }
  bool string(const std::string& text) { return add(of_text(text)); }
  static bool binary(const nlohmann::json::binary_t& /*bytes*/) { return false; }

  bool start_object(size_t /*size*/) { return open(dict); }
  bool start_array(size_t /*size*/) { return open(list); }
  bool key(const std::string& key) {
    open_.back().next_key = key;
    return true;
  }
  bool end_object() { return end_array(); }
  bool end_array() {
    Config finished = std::move(open_.back().value);
    open_.pop_back();
    return add(unwrapped(std::move(finished)));
  }

  static bool parse_error(size_t /*position*/, const std::string& /*token*/,
                          const std::exception& error) {
    const std::string_view message = error.what();
    invalid("the architecture is not valid JSON: {:.200}", message.substr(message.find(' ') + 1));
  }

 private:
  struct Container {
    Config value;
    std::string next_key;
  };

  bool open(Kind kind) {
    if (open_.size() == deepest) {
      fail(Error::Kind::limit, "the architecture nests more than {} levels deep", deepest);
    }
    open_.push_back({Config(kind)});
    return true;
  }

  bool add(Config value) {
    if (open_.empty()) {
      result = std::move(value);
    } else {
      value.key_ = open_.back().next_key;
      open_.back().value.items_.push_back(std::move(value));
    }
    return true;
  }

  std::vector<Container> open_;
};

Config Config::parse(std::string_view json) {
  Parser parser;
  nlohmann::json::sax_parse(with_stand_ins(json), &parser);
  return std::move(parser.result);
}

}  // namespace forerun::import::keras
