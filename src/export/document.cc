#include "export/document.h"

#include <algorithm>
#include <optional>
#include <protozero/pbf_writer.hpp>
#include <set>

#include "forerun/model.h"
#include "import/onnx/fields.h"
#include "platform/output_file.h"

namespace forerun::exporter {
namespace {

using namespace import::onnx;  // NOLINT(google-build-using-namespace): the numbers of the fields.
using Message = protozero::pbf_writer;

// Smaller tensors stay in the model, where shape inference can read them.
constexpr uint64_t least_in_side_file = 1024;
// So that a reader can map each tensor.
constexpr int64_t side_file_alignment = 4096;

void add_entry(Message& parent, uint32_t field, const std::string& key, const std::string& value) {
  Message entry(parent, field);
  entry.add_string(entry_field::key, key);
  entry.add_string(entry_field::value, value);
}

// What stands before `size` bytes that are written on their own.
std::string field_header(uint32_t field, uint64_t size) {
  constexpr auto delimited = static_cast<uint32_t>(protozero::pbf_wire_type::length_delimited);
  std::string header;
  protozero::add_varint_to_buffer(&header, field << 3 | delimited);
  protozero::add_varint_to_buffer(&header, size);
  return header;
}

void add_attribute(Message& node, const import::Attributes::Entry& entry) {
  namespace field = attribute_field;
  Message attribute(node, node_field::attribute);
  attribute.add_string(field::name, entry.name);
  int type = attribute_type::texts;
  if (const auto* integer = std::get_if<int64_t>(&entry.content)) {
    type = attribute_type::integer;
    attribute.add_int64(field::integer, *integer);
  } else if (const auto* real = std::get_if<double>(&entry.content)) {
    type = attribute_type::real;
    attribute.add_float(field::real, static_cast<float>(*real));
  } else if (const auto* text = std::get_if<std::string>(&entry.content)) {
    type = attribute_type::text;
    attribute.add_string(field::text, *text);
  } else if (const auto* integers = std::get_if<Ints>(&entry.content)) {
    type = attribute_type::integers;
    for (const int64_t each : *integers) attribute.add_int64(field::integers, each);
  } else if (const auto* reals = std::get_if<std::vector<double>>(&entry.content)) {
    type = attribute_type::reals;
    for (const double each : *reals) attribute.add_float(field::reals, static_cast<float>(each));
  } else {
    for (const std::string& each : std::get<std::vector<std::string>>(entry.content)) {
      attribute.add_string(field::texts, each);
    }
  }
  attribute.add_enum(field::type, type);
}

// Encodes all but the initializers.
class Encoder {
 public:
  explicit Encoder(const Document& document) : document_(document) {}

  std::string graph(const GraphProto& graph, const std::string& title) {
    std::string bytes;
    Message message(bytes);
    for (const NodeProto& node : graph.nodes) add_node(message, node);
    message.add_string(graph_field::name, title);
    for (const Port& port : graph.inputs) add_port(message, graph_field::input, port);
    for (const Port& port : graph.outputs) add_port(message, graph_field::output, port);
    return bytes;
  }

  // The fields of the model beside its graph, which must have been encoded.
  std::string model() const {
    // The first versions of the file format that have 4-bit integers, and opsets 23 and 24.
    const int64_t opset = document_.opset, ir_version = opset < 21   ? 9
                                                        : opset < 23 ? 10
                                                        : opset < 24 ? 11
                                                                     : 12;
    std::string bytes;
    Message message(bytes);
    message.add_int64(model_field::ir_version, ir_version);
    message.add_string(model_field::producer_name, "Forerun");
    message.add_string(model_field::producer_version, std::string(version()));
    for (const std::string& domain : domains_) {
      Message import(message, model_field::opset_import);
      import.add_string(opset_field::domain, domain);
      import.add_int64(opset_field::version, domain.empty() ? opset : 1);
    }
    for (const auto& [key, text] : document_.metadata) {
      add_entry(message, model_field::metadata_props, key, text);
    }
    return bytes;
  }

 private:
  std::string text(Name name) const { return name == no_name ? "" : document_.names[name]; }

  void add_node(Message& graph, const NodeProto& node) {
    Message message(graph, graph_field::node);
    for (const Name input : node.inputs) message.add_string(node_field::input, text(input));
    for (const Name output : node.outputs) message.add_string(node_field::output, text(output));
    message.add_string(node_field::name, node.name);
    const size_t dot = node.type.rfind('.');
    message.add_string(node_field::op_type, node.type.substr(dot + 1));
    if (dot != std::string::npos) {
      message.add_string(node_field::domain, *domains_.insert(node.type.substr(0, dot)).first);
    }
    for (const auto& attribute : node.attributes) add_attribute(message, attribute);
    for (const GraphProto& body : node.bodies) {
      Message attribute(message, node_field::attribute);
      attribute.add_string(attribute_field::name, body.role);
      attribute.add_message(attribute_field::graph, this->graph(body, node.name + "/" + body.role));
      attribute.add_enum(attribute_field::type, attribute_type::graph);
    }
  }

  void add_port(Message& graph, uint32_t field, const Port& port) const {
    Message info(graph, field);
    info.add_string(value_info_field::name, text(port.name));
    Message type(info, value_info_field::type);
    Message tensor(type, type_field::tensor_type);
    tensor.add_int64(tensor_type_field::elem_type, type_code(port.type.dtype));
    if (!port.type.shape) return;
    // protozero would drop a nested message that is empty, as a scalar's shape is.
    std::string shape;
    Message axes(shape);
    for (int axis = 0; axis < port.type.shape->rank(); ++axis) {
      Message dimension(axes, shape_field::dim);
      if (const int64_t extent = port.type.extent(axis); extent != Shape::free) {
        dimension.add_int64(dimension_field::value, extent);
      } else {
        dimension.add_string(dimension_field::param, fmt::format("{}_{}", text(port.name), axis));
      }
    }
    tensor.add_message(tensor_type_field::shape, shape);
  }

  const Document& document_;
  std::set<std::string> domains_{""};
};

uint64_t byte_count(const Initializer& initializer) {
  const uint64_t bytes = initializer.value.type().byte_count();
  return initializer.has_4_bits ? (bytes + 1) / 2 : bytes;
}

void write_elements(const Initializer& initializer, io::OutputFile& file) {
  const Tensor tensor = initializer.value.tensor();
  const std::span bytes(static_cast<const std::byte*>(tensor.data()), tensor.byte_count());
  if (!initializer.has_4_bits) return file.write(bytes);
  std::vector<std::byte> pairs(byte_count(initializer));
  for (size_t index = 0; index < bytes.size(); ++index) {
    pairs[index / 2] |= (bytes[index] & std::byte{15}) << index % 2 * 4;
  }
  file.write(pairs);
}

// An initializer as a field of the graph, up to its elements.
std::string encode_head(const Document& document, const Initializer& initializer,
                        const std::string& side_file, std::optional<uint64_t> offset) {
  std::string head;
  Message message(head);
  for (const int64_t extent : initializer.value.shape())
    message.add_int64(tensor_field::dims, extent);
  const DType dtype = initializer.value.dtype();
  const int64_t narrow = dtype == DType::int8 ? data_type::int4 : data_type::uint4;
  message.add_int64(tensor_field::data_type, initializer.has_4_bits ? narrow : type_code(dtype));
  message.add_string(tensor_field::name, document.names[initializer.name]);
  const uint64_t size = byte_count(initializer);
  if (offset) {
    add_entry(message, tensor_field::external_data, "location", side_file);
    add_entry(message, tensor_field::external_data, "offset", std::to_string(*offset));
    add_entry(message, tensor_field::external_data, "length", std::to_string(size));
    message.add_enum(tensor_field::data_location, external_location);
  } else {
    head += field_header(tensor_field::raw_data, size);
  }
  return field_header(graph_field::initializer, head.size() + (offset ? 0 : size)) + head;
}

}  // namespace

int64_t type_code(DType dtype) {
  if (dtype == DType::bfloat16) return data_type::bfloat16;
  return std::ranges::find(dtypes_by_code, dtype) - std::begin(dtypes_by_code) + 1;
}

std::filesystem::path side_file_of(const std::filesystem::path& path) {
  return path.native() + ".data";
}

uint64_t write(const Document& document, const std::filesystem::path& path, uint64_t largest_file) {
  Encoder encoder(document);
  const std::string graph = encoder.graph(document.graph, "main"), model = encoder.model();
  uint64_t whole =
      model.size() + field_header(model_field::graph, UINT32_MAX).size() + graph.size();
  for (const Initializer& initializer : document.initializers) {
    whole += encode_head(document, initializer, "", {}).size() + byte_count(initializer);
  }
  io::OutputFile file(path);
  std::optional<io::OutputFile> side_file;
  if (whole > largest_file) side_file.emplace(side_file_of(path));
  const auto lies_beside = [&](const Initializer& initializer) {
    return side_file && byte_count(initializer) >= least_in_side_file;
  };

  std::vector<std::string> heads;
  uint64_t graph_size = graph.size();
  for (const Initializer& initializer : document.initializers) {
    std::optional<uint64_t> offset;
    if (lies_beside(initializer)) {
      offset = round_up(static_cast<int64_t>(side_file->size()), side_file_alignment);
      side_file->write(std::string(*offset - side_file->size(), '\0'));
      write_elements(initializer, *side_file);
    }
    heads.push_back(encode_head(document, initializer, side_file_of(path).filename(), offset));
    graph_size += heads.back().size() + (offset ? 0 : byte_count(initializer));
  }
  file.write(model + field_header(model_field::graph, graph_size) + graph);
  for (size_t index = 0; index < heads.size(); ++index) {
    file.write(heads[index]);
    if (!lies_beside(document.initializers[index]))
      write_elements(document.initializers[index], file);
  }
  if (side_file) side_file->commit();
  file.commit();
  return file.size() + (side_file ? side_file->size() : 0);
}

}  // namespace forerun::exporter
