#include "import/torch/exported/json.h"

#include <nlohmann/json.hpp>
#include <unordered_map>

namespace forerun::import::torch {
namespace {

// Takes the events of nlohmann's parser.
class Collector {
 public:
  explicit Collector(Heap& heap) : heap_(heap), open_{heap.list({})} {}

  Item result() const { return open_[0].at(0); }

  bool null() { return add(Item(Item::none)); }
  bool boolean(bool flag) { return add(Item::of_flag(flag)); }
  bool number_integer(int64_t number) { return add(Item::of_integer(number)); }
  bool number_unsigned(uint64_t number) {
    return number_integer(static_cast<int64_t>(std::min<uint64_t>(number, INT64_MAX)));
  }
  bool number_float(double number, const std::string& /*text*/) {
    return add(Item::of_real(number));
  }
  bool string(const std::string& text) { return add(is_skipping() ? Item() : heap_.text(text)); }
  static bool binary(nlohmann::json::binary_t& /*bytes*/) { return false; }
  bool start_object(size_t /*count*/) { return start(Item::dict); }
  bool start_array(size_t /*count*/) { return start(Item::list); }
  bool end_object() { return end_array(); }
  bool end_array() {
    open_.pop_back();
    return true;
  }
  bool key(std::string& text) {
    Item& known = keys_[text];
    if (known.is(Item::unset)) known = heap_.text(text);
    open_.back().as_compound().keys.push_back(known);
    return true;
  }
  static bool parse_error(size_t place, const std::string& /*token*/,
                          const std::exception& /*error*/) {
    invalid("the JSON is not valid at byte {}", place);
  }

 private:
  bool is_skipping() const {
    if (open_.size() < 2) return false;
    const Items& keys = open_[open_.size() - 2].as_compound().keys;
    return !keys.empty() && keys.back().as_text() == "metadata";
  }

  bool add(const Item& item) {
    heap_.spend(1);
    open_.back().as_compound().items.push_back(item);
    return true;
  }

  bool start(Item::Kind kind) {
    check_depth(static_cast<int>(open_.size()));
    const Item made = heap_.compound(kind);
    add(made);
    open_.push_back(made);
    return true;
  }

  Heap& heap_;
  Items open_;
  std::unordered_map<std::string, Item> keys_;
};

// torch 2.6 writes these bare, as only Python reads them. Later versions quote them.
std::string with_quoted_floats(std::string_view text) {
  constexpr std::string_view key = R"("as_float": )";
  std::string result;
  for (size_t at = text.find(key); at != std::string_view::npos; at = text.find(key)) {
    result += text.substr(0, at + key.size());
    text.remove_prefix(at + key.size());
    for (const std::string_view word : {"Infinity", "-Infinity", "NaN"}) {
      if (!text.starts_with(word)) continue;
      result += fmt::format(R"("{}")", word);
      text.remove_prefix(word.size());
    }
  }
  return result += text;
}

}  // namespace

Item parse_json(std::string_view text, Heap& heap) {
  Collector collector(heap);
  const std::string strict = with_quoted_floats(text);
  // The library's own `sax_parse` would compile its readers of five binary formats too.
  using Input = decltype(nlohmann::detail::input_adapter(strict));
  nlohmann::detail::parser<nlohmann::json, Input>(nlohmann::detail::input_adapter(strict))
      .sax_parse(&collector);
  return collector.result();
}

}  // namespace forerun::import::torch
