// The JSON that describes a Keras model, with accessors that name the key at fault.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/function_ref.h"
#include "core/sizes.h"
#include "import/common/attributes.h"

namespace forerun::import::keras {

class Config {
 public:
  // A `tensor` stands for an input of a layer's call, and holds its index.
  enum Kind : uint8_t { null, boolean, whole, real, string, list, dict, tensor };

  Config() = default;
  explicit Config(Kind kind, int64_t integer = 0) : kind_(kind), integer_(integer) {}
  static Config of_flag(bool flag) { return Config(boolean, flag ? 1 : 0); }
  static Config of_number(double number);
  static Config of_text(std::string_view text);
  static Config of_list(std::vector<Config> items);

  // Reads JSON as Python writes it, NaN and Infinity included. Tuples, arrays and tensor shapes,
  // which Keras wraps in dictionaries, become plain lists.
  static Config parse(std::string_view json);

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  explicit operator bool() const { return kind_ != null; }
  // The key that this has in its dictionary.
  const std::string& key() const { return key_; }

  // A dictionary's entry: null if it is missing. `at` throws if it is missing or null.
  const Config& operator[](std::string_view key) const;
  const Config& at(std::string_view key) const;
  bool has(std::string_view key) const;
  // A list's item: null past the end.
  const Config& item(size_t index) const;
  // The items of a list or the entries of a dictionary. Anything else has none.
  const std::vector<Config>& items() const { return items_; }
  std::vector<Config>& items() { return items_; }
  size_t size() const { return items_.size(); }

  // These throw on a value of another kind. Those with an argument give it for null.
  bool flag(bool otherwise = false) const;
  int64_t integer() const;
  int64_t integer(int64_t otherwise) const { return *this ? integer() : otherwise; }
  int64_t count() const;  // An integer of at least 1.
  double number() const;
  double number(double otherwise) const { return *this ? number() : otherwise; }
  const std::string& text() const;
  std::string_view text(std::string_view otherwise) const { return *this ? text() : otherwise; }
  size_t tensor_index() const { return static_cast<size_t>(integer_); }
  bool is_true() const { return is(boolean) && integer_ != 0; }
  bool equals(std::string_view text) const { return is(string) && text_ == text; }

  // One integer or lists of them, flattened.
  Ints integers(const Ints& otherwise = {}) const;
  // `length` counts, given in a list or as one for all. Null stands for 1.
  Ints counts(size_t length) const;
  // A list of extents, in which null is free.
  Shape shape() const;

  // From now on notes which entries `[]` and `at` are asked for, and copies share that record. An
  // entry that is null or false, which is how Keras leaves an option off, need not be read, nor
  // one that `is_idle`, nor one that is set later.
  void record_reads(FunctionRef<bool(std::string_view key)> is_idle);
  // See `Attributes`.
  void ignore(std::string_view keys) const { reads_.ignore(keys); }
  void refuse_unread() const { reads_.refuse_unread(); }

  void set(std::string_view key, Config value);
  // Removes an entry and gives it.
  Config take(std::string_view key);
  // Takes another value, and keeps its key.
  void replace(Config value);
  void rename(std::string_view from, std::string_view to);

  // Throws: `"padding" is "wide", expected "valid" or "same"`.
  [[noreturn]] void expected(std::string_view what) const;
  // Throws, for a value that Keras knows and Forerun does not.
  [[noreturn]] void refuse() const;

 private:
  class Parser;
  friend std::string to_string(const Config& config);

  const Config& find(std::string_view key) const;

  Kind kind_ = null;
  int64_t integer_ = 0;
  double number_ = 0;
  std::string text_;
  std::string key_;
  std::vector<Config> items_;
  Attributes reads_;
};

// A short form for messages.
std::string to_string(const Config& config);

}  // namespace forerun::import::keras
