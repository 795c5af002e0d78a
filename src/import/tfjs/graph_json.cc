#include "import/tfjs/graph_json.h"

#include <algorithm>
#include <span>

#include "core/fail.h"
#include "import/common/attributes.h"
#include "import/common/base64.h"

namespace forerun::import::tfjs {
namespace {

using keras::Config;

struct Field;
using Fields = std::span<const Field>;

// A field that holds a list is repeated, and a map is a repeated pair of a key and a value.
struct Field {
  enum Kind : uint8_t { integer, type, real, wide_real, text, bytes, message, map };
  std::string_view name;
  uint32_t number;
  Kind kind;
  Fields fields = {};  // Of a message, or of a map's values unless those are texts.
};

constexpr Field axis_fields[] = {{"size", 1, Field::integer}};
constexpr Field shape_fields[] = {{"dim", 2, Field::message, axis_fields},
                                  {"unknownRank", 3, Field::integer}};
constexpr Field tensor_fields[] = {
    {"dtype", 1, Field::type},          {"tensorShape", 2, Field::message, shape_fields},
    {"tensorContent", 4, Field::bytes}, {"floatVal", 5, Field::real},
    {"doubleVal", 6, Field::wide_real}, {"intVal", 7, Field::integer},
    {"stringVal", 8, Field::bytes},     {"int64Val", 10, Field::integer},
    {"boolVal", 11, Field::integer},    {"halfVal", 13, Field::integer}};
constexpr Field reference_fields[] = {{"name", 1, Field::text}};
constexpr Field list_fields[] = {
    {"s", 2, Field::bytes},   {"i", 3, Field::integer},
    {"f", 4, Field::real},    {"b", 5, Field::integer},
    {"type", 6, Field::type}, {"func", 9, Field::message, reference_fields}};
constexpr Field attribute_fields[] = {{"list", 1, Field::message, list_fields},
                                      {"s", 2, Field::bytes},
                                      {"i", 3, Field::integer},
                                      {"f", 4, Field::real},
                                      {"b", 5, Field::integer},
                                      {"type", 6, Field::type},
                                      {"shape", 7, Field::message, shape_fields},
                                      {"tensor", 8, Field::message, tensor_fields},
                                      {"func", 10, Field::message, reference_fields}};
constexpr Field node_fields[] = {{"name", 1, Field::text},
                                 {"op", 2, Field::text},
                                 {"input", 3, Field::text},
                                 {"attr", 5, Field::map, attribute_fields}};
constexpr Field header_fields[] = {{"name", 1, Field::text},
                                   {"inputArg", 2, Field::message, reference_fields},
                                   {"outputArg", 3, Field::message, reference_fields}};
constexpr Field function_fields[] = {{"signature", 1, Field::message, header_fields},
                                     {"nodeDef", 3, Field::message, node_fields},
                                     {"ret", 4, Field::map},
                                     {"controlRet", 6, Field::map}};
constexpr Field library_fields[] = {{"function", 1, Field::message, function_fields}};
constexpr Field version_fields[] = {{"producer", 1, Field::integer}};
constexpr Field graph_fields[] = {{"node", 1, Field::message, node_fields},
                                  {"library", 2, Field::message, library_fields},
                                  {"versions", 4, Field::message, version_fields}};

// The members of the enum DataType, in its order.
constexpr std::string_view type_names[] = {
    "DT_INVALID",    "DT_FLOAT",  "DT_DOUBLE",    "DT_INT32",   "DT_UINT8",   "DT_INT16",
    "DT_INT8",       "DT_STRING", "DT_COMPLEX64", "DT_INT64",   "DT_BOOL",    "DT_QINT8",
    "DT_QUINT8",     "DT_QINT32", "DT_BFLOAT16",  "DT_QINT16",  "DT_QUINT16", "DT_UINT16",
    "DT_COMPLEX128", "DT_HALF",   "DT_RESOURCE",  "DT_VARIANT", "DT_UINT32",  "DT_UINT64"};

// One of 64 bits comes as a text.
int64_t whole_number(const Config& value) {
  if (value.is(Config::boolean)) return value.flag() ? 1 : 0;
  if (!value.is(Config::string)) return value.integer();
  const std::optional<int64_t> number = parse_integer(value.text());
  if (!number) value.expected("a whole number");
  return *number;
}

double to_real(const Config& value) {
  if (!value.is(Config::string)) return value.number();
  const std::vector<double> numbers = parse_numbers(value.text()).value_or(std::vector<double>());
  if (numbers.size() != 1) value.expected("a number");
  return numbers[0];
}

int64_t to_type(const Config& value) {
  if (!value.is(Config::string)) return value.integer();
  std::string_view name = value.text();
  if (name.ends_with("_REF")) name.remove_suffix(4);
  const auto* found = std::ranges::find(type_names, name);
  if (found == std::end(type_names)) value.refuse();
  return found - type_names;
}

// Version 1 of the converter wrote bytes as a list of numbers.
bool lists_bytes(const Config& value) { return value.item(0).is(Config::whole); }

std::string to_bytes(const Config& value) {
  if (!value.is(Config::list)) return decode_base64(value.text());
  std::string bytes;
  for (const Config& byte : value.items()) bytes += static_cast<char>(byte.integer());
  return bytes;
}

class Writer {
 public:
  static std::string encode(const Config& message, Fields fields) {
    Writer writer;
    for (const Field& field : fields) {
      const Config& value = message[field.name];
      if (field.kind == Field::map) {
        for (const Config& entry : value.items()) writer.add_entry(field, entry);
      } else if (value.is(Config::list) && !(field.kind == Field::bytes && lists_bytes(value))) {
        for (const Config& item : value.items()) writer.add(field, item);
      } else if (value) {
        writer.add(field, value);
      }
    }
    return std::move(writer.bytes_);
  }

 private:
  enum Wire : uint8_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

  void add(const Field& field, const Config& value) {
    switch (field.kind) {
      case Field::integer: return add_integer(field.number, whole_number(value));
      case Field::type: return add_integer(field.number, to_type(value));
      case Field::real: return add_fixed(field.number, static_cast<float>(to_real(value)));
      case Field::wide_real: return add_fixed(field.number, to_real(value));
      case Field::text: return add_bytes(field.number, value.text());
      case Field::bytes: return add_bytes(field.number, to_bytes(value));
      default: return add_bytes(field.number, encode(value, field.fields));
    }
  }

  void add_entry(const Field& field, const Config& entry) {
    enum : uint32_t { key = 1, value = 2 };
    Writer pair;
    pair.add_bytes(key, entry.key());
    pair.add_bytes(value, field.fields.empty() ? entry.text() : encode(entry, field.fields));
    add_bytes(field.number, pair.bytes_);
  }

  void add_integer(uint32_t number, int64_t value) {
    add_varint(number << 3 | varint);
    add_varint(static_cast<uint64_t>(value));
  }

  template <class Real>
  void add_fixed(uint32_t number, Real value) {
    add_varint(number << 3 | (sizeof(Real) == 4 ? fixed32 : fixed64));
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof(Real));
  }

  void add_bytes(uint32_t number, std::string_view content) {
    add_varint(number << 3 | delimited);
    add_varint(content.size());
    bytes_ += content;
  }

  void add_varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
  }

  std::string bytes_;
};

}  // namespace

std::string encode_graph(const Config& graph) { return Writer::encode(graph, graph_fields); }

}  // namespace forerun::import::tfjs
