#include "import/tflite/importer.h"

#include <algorithm>

#include "import/common/natural_order.h"

#include "import/tflite/metadata.h"
#include "import/tflite/operators.h"
#include "import/tflite/tensors.h"

namespace forerun::import::tflite {
namespace {

using Ports = flatbuffers::Vector<flatbuffers::Offset<schema::Port>>;

constexpr int64_t largest_variable = 1 << 26;

struct NamedPort {
  std::string name;
  int64_t tensor;
  std::vector<std::string> aliases;
};

// The signature that the user asks for, or null for the first subgraph as it stands.
const schema::Signature* find_signature(const schema::Model& model, const std::string& key) {
  if (key.empty()) return nullptr;
  std::string known;
  for (int64_t index = 0; index < length(model.signatures()); ++index) {
    const schema::Signature* signature = model.signatures()->Get(index);
    if (text(signature->key()) == key) return signature;
    known += fmt::format(R"({}"{}")", index > 0 ? ", " : "", text(signature->key()));
  }
  misuse(R"(there is no signature "{}"; the file has {})", key, known.empty() ? "none" : known);
}

// The one whose keys also name the tensors of the first subgraph, or null.
const schema::Signature* signature_of_first(const schema::Model& model) {
  for (int64_t index = 0; index < length(model.signatures()); ++index) {
    if (model.signatures()->Get(index)->subgraph() == 0) return model.signatures()->Get(index);
  }
  return nullptr;
}

std::vector<NamedPort> by_keys(const Subgraph& subgraph, const Ports* ports) {
  std::vector<NamedPort> result;
  for (int64_t index = 0; index < length(ports); ++index) {
    const int64_t tensor = ports->Get(index)->tensor();
    result.push_back({text(ports->Get(index)->name()), tensor, {subgraph.name(tensor)}});
  }
  std::ranges::stable_sort(result, is_naturally_before, &NamedPort::name);
  return result;
}

std::vector<NamedPort> by_names(const Subgraph& subgraph,
                                const flatbuffers::Vector<int32_t>* tensors, const Ports* keys) {
  std::vector<NamedPort> result;
  for (const int64_t tensor : to_ints(tensors)) {
    NamedPort& port = result.emplace_back(NamedPort{subgraph.name(tensor), tensor});
    for (int64_t index = 0; index < length(keys); ++index) {
      if (keys->Get(index)->tensor() == tensor)
        port.aliases.push_back(text(keys->Get(index)->name()));
    }
  }
  return result;
}

// Checks the buffer of each tensor, and declares the states of those that are variables. These
// start at zero, and are declared ahead so that every loop can carry them.
void survey_tensors(Session& session) {
  for (int64_t index = 0; index < length(session.file.model().subgraphs()); ++index) {
    const Subgraph subgraph(session, index, false);
    for (int64_t tensor = 0; tensor < length(subgraph.record().tensors()); ++tensor) {
      const schema::TensorRecord& record = subgraph.tensor(tensor);
      subgraph.about(tensor, [&] {
        session.file.buffer(record.buffer());
        if (!record.is_variable()) return;
        if (dtype_of_record(record) == DType::string) unsupported("a variable of strings");
        const int32_t zero = quantization_of(record).value_or(Quantization()).zero_point;
        const Shape shape = shape_of_record(record);
        if (shape.count() > largest_variable) {
          fail(Error::Kind::limit, "a variable of shape {} has more than {} elements", shape,
               largest_variable);
        }
        const Tensor initial = scalar_tensor(dtype_of_record(record), zero)
                                   .view(shape, Strides::filled(shape.rank(), 0));
        session.variable_tensors[&record] = session.add_state(initial.contiguous());
      });
    }
  }
}

Value declare_input(Subgraph& subgraph, const NamedPort& port) {
  const schema::TensorRecord& record = subgraph.tensor(port.tensor);
  return subgraph.session().translator.try_input(port.name, [&] {
    return TensorInfo{port.name, dtype_of_record(record), open_shape_of_record(record),
                      quantization_of(record), port.aliases};
  });
}

void declare_output(Subgraph& subgraph, const NamedPort& port) {
  Translator& translator = subgraph.session().translator;
  const Value value = subgraph.result(port.tensor);
  if (Translator::is_refused(value)) return translator.output(port.name, value, {}, port.aliases);
  const schema::TensorRecord& record = subgraph.tensor(port.tensor);
  subgraph.about(port.tensor, [&] { dtype_of_record(record); });
  translator.output(port.name, value, quantization_of(record), port.aliases);
}

// The best way round the operators that the file is likely to be refused for.
std::string_view advice_for(const schema::Model& model) {
  for (int64_t index = 0; index < length(model.kinds()); ++index) {
    const schema::OperatorKind& kind = *model.kinds()->Get(index);
    const std::string name = text(kind.custom_name());
    if (name == "edgetpu-custom-op" || name == "ethos-u") {
      return "this file is compiled for an accelerator; open the .tflite file that it was made "
             "from";
    }
    if (name == "FlexXlaCallModule" ||
        (kind.code() > schema::Code::RIGHT_SHIFT && kind.code() < schema::Code::DILATE)) {
      return "the converter has left StableHLO in this file, as it does for some JAX exports; "
             "convert the model with built-in operators only, or to ONNX";
    }
  }
  return {};
}

ImportedModel import_model(const Source& source) {
  const File file(source.bytes);
  Translator translator(source);
  Session session{file, translator};
  survey_tensors(session);

  const schema::Signature* chosen = find_signature(file.model(), source.options.signature);
  const int64_t index = chosen != nullptr ? chosen->subgraph() : 0;
  Subgraph entry(session, index, true);
  const schema::Signature* keys = signature_of_first(file.model());
  const std::vector<NamedPort> inputs =
      chosen != nullptr
          ? by_keys(entry, chosen->inputs())
          : by_names(entry, entry.record().inputs(), keys != nullptr ? keys->inputs() : nullptr);
  const std::vector<NamedPort> outputs =
      chosen != nullptr
          ? by_keys(entry, chosen->outputs())
          : by_names(entry, entry.record().outputs(), keys != nullptr ? keys->outputs() : nullptr);

  for (const NamedPort& port : inputs) entry.bind(port.tensor, declare_input(entry, port));
  entry.translate_operators();
  for (const NamedPort& port : outputs) declare_output(entry, port);

  Description description = describe(file, Subgraph(session, 0, false));
  translator.set_metadata(std::move(description.metadata));
  for (auto& [tensor, labels] : description.labels) {
    if (index == 0) translator.label(entry.raw(tensor), std::move(labels));
  }

  ImportedModel model = translator.finish("TFLite", advice_for(file.model()));
  for (int64_t each = 0; each < length(file.model().signatures()); ++each) {
    model.signatures.push_back(text(file.model().signatures()->Get(each)->key()));
  }
  // LiteRT takes a signature's inputs by key alone. Those that the user lists are in that order.
  model.input_order_known =
      chosen == nullptr || inputs.size() < 2 || source.options.inputs.size() == model.inputs.size();
  model.state_is_doubtful = session.state_is_doubtful && !model.initial_state.empty();
  return model;
}

bool recognizes(const Source& source) {
  return source.bytes.size() >= 8 && schema::ModelBufferHasIdentifier(source.bytes.data());
}

}  // namespace

const Importer importer{"TFLite", recognizes, import_model, operator_names};

}  // namespace forerun::import::tflite
