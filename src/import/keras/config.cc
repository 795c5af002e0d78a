#include "import/keras/config.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"

namespace forerun::import::keras {
namespace {

const Config nothing;

}  // namespace

Config Config::of_number(double number) {
  Config config(real);
  config.number_ = number;
  return config;
}

Config Config::of_text(std::string_view text) {
  Config config(string);
  config.text_ = text;
  return config;
}

Config Config::of_list(std::vector<Config> items) {
  Config config(list);
  config.items_ = std::move(items);
  return config;
}

const Config& Config::operator[](std::string_view key) const {
  const Config& entry = find(key);
  if (entry) reads_.find(key);
  return entry;
}

const Config& Config::find(std::string_view key) const {
  if (!is(dict)) return nothing;
  for (const Config& entry : items_) {
    if (entry.key_ == key) return entry;
  }
  return nothing;
}

const Config& Config::at(std::string_view key) const {
  const Config& entry = (*this)[key];
  if (!entry) invalid(R"("{}" is missing)", key);
  return entry;
}

bool Config::has(std::string_view key) const { return &find(key) != &nothing; }

const Config& Config::item(size_t index) const {
  return is(list) && index < size() ? items_[index] : nothing;
}

bool Config::flag(bool otherwise) const {
  if (is(null)) return otherwise;
  if (!is(boolean) && !is(whole)) expected("true or false");
  return integer_ != 0;
}

int64_t Config::integer() const {
  if (is(whole)) return integer_;
  if (!is(real) || number_ != std::floor(number_) || std::abs(number_) > 1e18) {
    expected("an integer");
  }
  return static_cast<int64_t>(number_);
}

int64_t Config::count() const {
  const int64_t value = integer();
  if (value < 1 || value > INT32_MAX) expected("a positive 32-bit integer");
  return value;
}

double Config::number() const {
  if (is(whole) || is(boolean)) return static_cast<double>(integer_);
  if (!is(real)) expected("a number");
  return number_;
}

const std::string& Config::text() const {
  if (!is(string)) expected("a string");
  return text_;
}

Ints Config::integers(const Ints& otherwise) const {
  if (is(null)) return otherwise;
  if (!is(list)) {
    if (integer() < INT32_MIN || integer() > INT32_MAX) expected("a 32-bit integer");
    return {integer()};
  }
  Ints all;
  for (const Config& part : items_) {
    if (!part) expected("integers");
    const Ints some = part.integers();
    all.insert(all.end(), some.begin(), some.end());
  }
  return all;
}

Ints Config::counts(size_t length) const {
  Ints all = integers({1});
  if (all.size() == 1) all.assign(length, int64_t{all[0]});
  if (all.size() != length ||
      std::any_of(all.begin(), all.end(), [](int64_t n) { return n < 1; })) {
    expected(fmt::format("{} positive integers", length));
  }
  return all;
}

Shape Config::shape() const {
  if (!is(list)) expected("a shape");
  Shape extents;
  for (const Config& extent : items_) {
    if (extent.integer(0) < Shape::free) expected("a shape");
    extents.push_back(extent.integer(Shape::free));
  }
  return extents;
}

void Config::record_reads(FunctionRef<bool(std::string_view)> is_idle) {
  std::vector<Attributes::Entry> entries;
  for (const Config& entry : items_) {
    const bool is_off = !entry || (entry.is(boolean) && !entry.flag());
    if (!is_off && !is_idle(entry.key_)) entries.push_back({entry.key_});
  }
  reads_ = Attributes(std::move(entries));
}

void Config::set(std::string_view key, Config value) {
  if (!is(dict)) expected("a dictionary");
  value.key_ = key;
  take(key);
  items_.push_back(std::move(value));
}

Config Config::take(std::string_view key) {
  if (!has(key)) return {};
  const auto place = items_.begin() + (&find(key) - items_.data());
  Config entry = std::move(*place);
  items_.erase(place);
  return entry;
}

void Config::replace(Config value) {
  value.key_ = std::move(key_);
  *this = std::move(value);
}

void Config::rename(std::string_view from, std::string_view to) {
  if (has(from)) set(to, take(from));
}

void Config::expected(std::string_view what) const {
  if (key_.empty()) invalid("found {}, expected {}", *this, what);
  invalid(R"("{}" is {}, expected {})", key_, *this, what);
}

void Config::refuse() const { unsupported(R"("{}" is {}, which is not supported)", key_, *this); }

std::string to_string(const Config& config) {
  constexpr size_t longest = 80;
  switch (config.kind_) {
    case Config::null: return "null";
    case Config::boolean: return config.flag() ? "true" : "false";
    case Config::whole: return std::to_string(config.integer_);
    case Config::real: return fmt::format("{}", config.number_);
    case Config::string: return fmt::format(R"("{:.{}}")", config.text_, longest);
    case Config::tensor: return "a tensor";
    case Config::dict: return "a dictionary";
    case Config::list: break;
  }
  std::string text;
  for (const Config& item : config.items_) {
    if (text.size() > longest) return "[" + text + ", ...]";
    text += (text.empty() ? "" : ", ") + to_string(item);
  }
  return "[" + text + "]";
}

}  // namespace forerun::import::keras
