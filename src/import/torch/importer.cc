#include "import/torch/importer.h"

#include "import/torch/archive.h"
#include "import/torch/exported/module.h"
#include "import/torch/operators.h"
#include "import/torch/script/module.h"

namespace forerun::import::torch {
namespace {

enum class Kind : uint8_t { foreign, script, exported, first_script, saved };

constexpr std::string_view export_line =
    R"(torch.export.save(torch.export.export(model.eval(), example_inputs), "model.pt2"))";

Kind kind_of_archive(const Archive& archive) {
  if (archive.contains("archive_format") || archive.contains("serialized_exported_program.json")) {
    return Kind::exported;
  }
  if (archive.contains("data.pkl"))
    return archive.contains("constants.pkl") ? Kind::script : Kind::saved;
  return archive.contains("model.json") && archive.contains("attributes.pkl") ? Kind::first_script
                                                                              : Kind::foreign;
}

Kind kind_of(std::span<const std::byte> bytes) {
  const std::string_view text = as_text(bytes);
  // Before torch 1.6, `torch.save` wrote pickles, of which the first is a magic number.
  if (text.starts_with("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19"))
    return Kind::saved;
  if (!io::ZipReader::recognizes(bytes)) return Kind::foreign;
  try {
    return kind_of_archive(Archive({bytes}));
  } catch (const Error&) {
    return Kind::foreign;
  }
}

bool recognizes(const Source& source) { return kind_of(source.bytes) != Kind::foreign; }

[[noreturn]] void refuse_saved(std::span<const std::byte> bytes) {
  constexpr size_t pickle_bytes = 1 << 20;
  const bool is_module =
      as_text(bytes).substr(0, pickle_bytes).find("_forward_pre_hooks") != std::string_view::npos;
  unsupported("this is {}, from torch.save, and holds no graph; {} and export it: {}",
              is_module ? "a pickled module, whose code stays in its Python classes"
                        : "a state dict or a checkpoint",
              is_module ? "load it in Python" : "load the weights into the model in Python",
              export_line);
}

ImportedModel import_model(const Source& source) {
  switch (kind_of(source.bytes)) {
    case Kind::exported: return import_exported(source);
    case Kind::saved: refuse_saved(source.bytes);
    case Kind::first_script:
      unsupported(
          "this is TorchScript from before torch 1.3; load it with torch 1.4 and save it again");
    default: return import_script(source);
  }
}

}  // namespace

const Importer importer{"PyTorch", recognizes, import_model, operator_names};

}  // namespace forerun::import::torch
