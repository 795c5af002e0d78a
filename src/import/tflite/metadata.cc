#include "import/tflite/metadata.h"

#include "import/common/attributes.h"
#include "io/zip_reader.h"
#include "metadata_generated.h"
#include "text/vocabulary.h"

namespace forerun::import::tflite {
namespace {

using PortDescriptions = flatbuffers::Vector<flatbuffers::Offset<about::Port>>;

std::string listed(const flatbuffers::Vector<float>* numbers) {
  std::vector<std::string> parts;
  for (int64_t index = 0; index < length(numbers); ++index) {
    parts.push_back(fmt::format("{}", numbers->Get(index)));
  }
  return joined(parts, ", ");
}

class Reader {
 public:
  Reader(const File& file, const Subgraph& first, Description& description)
      : file_(file), first_(first), description_(description) {}

  void read(std::span<const std::byte> stored) {
    // The buffer may lie at any offset.
    const std::string bytes(as_text(stored));
    flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
    if (!about::VerifyDescriptionBuffer(verifier)) return;
    const about::Description& root = *about::GetDescription(bytes.data());
    add("name", text(root.name()));
    add("description", text(root.description()));
    add("version", text(root.version()));
    add("author", text(root.author()));
    add("license", text(root.license()));
    if (length(root.graphs()) == 0) return;
    read_ports(root.graphs()->Get(0)->inputs(), to_ints(first_.record().inputs()));
    read_ports(root.graphs()->Get(0)->outputs(), to_ints(first_.record().outputs()));
  }

  void add(std::string key, std::string value) {
    if (!value.empty()) description_.metadata.emplace_back(std::move(key), std::move(value));
  }

 private:
  void read_ports(const PortDescriptions* ports, const Ints& tensors) {
    if (length(ports) != std::ssize(tensors)) return;
    for (int64_t index = 0; index < length(ports); ++index) {
      const about::Port& port = *ports->Get(index);
      const std::string name = first_.name(tensors[index]);
      add(name + " description", text(port.description()));
      for (int64_t step = 0; step < length(port.steps()); ++step) {
        if (const auto* scaling = port.steps()->Get(step)->processing_as_Normalization()) {
          add(name + " mean", listed(scaling->mean()));
          add(name + " std", listed(scaling->deviation()));
        }
      }
      read_labels(port, tensors[index]);
    }
  }

  // Further files of labels are translations of the first.
  void read_labels(const about::Port& port, int64_t tensor) {
    for (int64_t index = 0; index < length(port.attachments()); ++index) {
      const about::Attachment& attachment = *port.attachments()->Get(index);
      const bool names_places = attachment.kind() == about::FileKind::AXIS_LABELS;
      if (!names_places && attachment.kind() != about::FileKind::VALUE_LABELS) continue;
      const io::ZipMember member = io::ZipReader(file_.bytes()).read(text(attachment.name()));
      const std::vector<std::string_view> lines = forerun::text::lines_of(as_text(member.bytes));
      const std::vector<std::string> labels(lines.begin(), lines.end());
      const Ints shape = to_ints(first_.tensor(tensor).shape());
      if (names_places && !shape.empty() && shape.back() == std::ssize(labels)) {
        description_.labels[tensor] = labels;
      } else {
        add(first_.name(tensor) + " labels", joined(labels, "\n"));
      }
      return;
    }
  }

  const File& file_;
  const Subgraph& first_;
  Description& description_;
};

}  // namespace

Description describe(const File& file, const Subgraph& first) {
  Description description;
  Reader reader(file, first, description);
  reader.add("producer", text(file.model().description()));
  for (int64_t index = 0; index < length(file.model().metadata()); ++index) {
    const schema::Entry& entry = *file.model().metadata()->Get(index);
    try {
      if (text(entry.name()) == "TFLITE_METADATA") reader.read(file.buffer(entry.buffer()));
    } catch (const Error&) {
      continue;
    }
  }
  return description;
}

}  // namespace forerun::import::tflite
