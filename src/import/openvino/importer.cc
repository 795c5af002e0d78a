#include "import/openvino/importer.h"

#include <algorithm>

#include "import/openvino/metadata.h"
#include "import/openvino/operators.h"
#include "import/openvino/scope.h"
#include "io/bytes.h"

namespace forerun::import::openvino {
namespace {

// XML with a <net> near its start. Dropping zeros reads the markup of any Unicode encoding.
bool recognizes(const Source& source) {
  std::string start = lower_case(as_text(source.bytes).substr(0, 8192));
  std::erase(start, '\0');
  const size_t first = start.find_first_not_of(" \t\r\n\xef\xbb\xbf\xfe\xff");
  return first != std::string::npos && start[first] == '<' &&
         start.find("<net") != std::string::npos;
}

ImportedModel import_model(const Source& source) {
  const std::string_view text = as_text(source.bytes);
  pugi::xml_document document;
  if (const pugi::xml_parse_result parsed = document.load_buffer(text.data(), text.size());
      !parsed) {
    const std::string_view before = text.substr(0, parsed.offset);
    invalid("malformed XML at line {}: {}", 1 + std::count(before.begin(), before.end(), '\n'),
            lower_case(parsed.description()));
  }
  const pugi::xml_node net = document.document_element();
  if (lower_case(net.name()) != "net") {
    invalid("the root element is <{}>, expected <net>", net.name());
  }
  const int64_t version = attributes_of(net).integer("version");
  const bool legacy = version >= 2 && version <= 7;
  if (!legacy && version != 10 && version != 11) {
    unsupported("IR version {} is not supported; versions 2 to 7, 10 and 11 are", version);
  }
  const std::string_view precision = text_of(net, "precision");
  const Network network(net, legacy, precision.empty() ? "FP32" : precision);
  Session session(source);
  Scope(session, network).translate_model(version, net.child("pre-process"));
  session.translator.set_metadata(read_metadata(net), read_labels(net));
  return session.translator.finish(fmt::format("OpenVINO IR {}", version));
}

}  // namespace

const Importer importer{"OpenVINO IR", recognizes, import_model, operator_names};

}  // namespace forerun::import::openvino
