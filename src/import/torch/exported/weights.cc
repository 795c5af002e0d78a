#include "import/torch/exported/weights.h"

#include "import/torch/exported/json.h"
#include "import/torch/pickle.h"

namespace forerun::import::torch {
namespace {

Ints fixed_integers(const Item& list) {
  Ints numbers;
  for (const Item& item : list.items()) numbers.push_back(item.at("as_int").as_integer());
  return numbers;
}

}  // namespace

int64_t scalar_code(int64_t schema_code) {
  constexpr int64_t bfloat16 = 13, last_shifted = 12, uint16 = 28;
  if (schema_code == bfloat16) return 15;
  if ((schema_code >= 1 && schema_code <= last_shifted) || schema_code == uint16)
    return schema_code - 1;
  unsupported("the number type {} of torch.export is not supported", schema_code);
}

Weights::Weights(Trace& trace, Archive& archive, const std::string& model)
    : trace_(trace), archive_(archive) {
  add_saved("serialized_state_dict.pt");
  add_saved("serialized_constants.pt");
  for (const std::string kind : {"weights", "constants"}) {
    const std::string folder = "data/" + kind + '/';
    add_saved(folder + model + ".pt");
    add_listed(folder, fmt::format("{}{}_{}_config.json", folder, model, kind));
  }
}

void Weights::add_saved(const std::string& member) {
  if (!archive_.contains(member) || archive_.read(member).bytes.empty()) return;
  const Compound& saved = read_saved(trace_, archive_.read(member)).as_compound();
  for (size_t index = 0; index < saved.keys.size(); ++index) {
    entries_[saved.keys[index].as_text()] = {"", saved.items[index]};
  }
}

void Weights::add_listed(const std::string& folder, const std::string& member) {
  if (!archive_.contains(member)) return;
  const Compound& listed =
      parse_json(archive_.text(member), trace_.heap).at("config").as_compound();
  for (size_t index = 0; index < listed.keys.size(); ++index) {
    entries_[listed.keys[index].as_text()] = {folder, listed.items[index]};
  }
}

Item Weights::find(const std::string& name) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) invalid(R"(the archive has no tensor "{}")", name);
  auto& [folder, item] = found->second;
  if (folder.empty()) return item;
  const io::ZipMember& member = archive_.read(folder + item.at("path_name").as_text());
  if (item.at("use_pickle").as_integer() != 0) return read_saved(trace_, member);
  const Item meta = item.at("tensor_meta");
  return stored_tensor(trace_, member, scalar_code(meta.at("dtype").as_integer()),
                       fixed_integers(meta.at("sizes")), fixed_integers(meta.at("strides")),
                       meta.at("storage_offset").at("as_int").as_integer());
}

}  // namespace forerun::import::torch
