#include "import/tflite/importer.h"

#include "import/tflite/operators.h"
#include "import/tflite/tensors.h"

namespace forerun::import::tflite {
namespace {

constexpr int64_t largest_variable = 1 << 26;

struct NamedPort {
  std::string name;
  int64_t tensor;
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

std::vector<NamedPort> named(const flatbuffers::Vector<flatbuffers::Offset<schema::Port>>* ports) {
  std::vector<NamedPort> result;
  for (int64_t index = 0; index < length(ports); ++index) {
    result.push_back({text(ports->Get(index)->name()), ports->Get(index)->tensor()});
  }
  return result;
}

std::vector<NamedPort> named(const Subgraph& subgraph,
                             const flatbuffers::Vector<int32_t>* tensors) {
  std::vector<NamedPort> result;
  for (const int64_t tensor : to_ints(tensors)) result.push_back({subgraph.name(tensor), tensor});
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
  Translator& translator = subgraph.session().translator;
  const schema::TensorRecord& record = subgraph.tensor(port.tensor);
  // As a layer, an input of a type that we lack is refused together with the unknown operators.
  return translator.layer({port.name, "input"}, {}, 1, [&] {
    return Values{translator.input({port.name, dtype_of_record(record),
                                    open_shape_of_record(record), quantization_of(record)})};
  })[0];
}

ImportedModel import_model(const Source& source) {
  const File file(source.bytes);
  Translator translator(source);
  Session session{file, translator};
  survey_tensors(session);

  const schema::Signature* signature = find_signature(file.model(), source.options.signature);
  Subgraph entry(session, signature != nullptr ? signature->subgraph() : 0, true);
  for (const NamedPort& port :
       signature != nullptr ? named(signature->inputs()) : named(entry, entry.record().inputs())) {
    entry.bind(port.tensor, declare_input(entry, port));
  }
  entry.translate_operators();
  for (const NamedPort& port : signature != nullptr ? named(signature->outputs())
                                                    : named(entry, entry.record().outputs())) {
    const Value value = entry.raw(port.tensor);
    if (Translator::is_refused(value)) {
      translator.output(port.name, value);
      continue;
    }
    const schema::TensorRecord& record = entry.tensor(port.tensor);
    entry.about(port.tensor, [&] { dtype_of_record(record); });
    translator.output(port.name, value, quantization_of(record));
  }
  return translator.finish("TFLite");
}

bool recognizes(const Source& source) {
  return source.bytes.size() >= 8 && schema::ModelBufferHasIdentifier(source.bytes.data());
}

}  // namespace

const Importer importer{"TFLite", recognizes, import_model, operator_names};

}  // namespace forerun::import::tflite
