// Finds the definitions in the files of source by their indentation alone.
#include <algorithm>

#include "import/torch/script/syntax.h"

namespace forerun::import::torch {
namespace {

std::string word_at(std::string_view text) {
  return std::string(text.substr(0, text.find_first_of("(: =")));
}

}  // namespace

void Code::index_file_of(const std::string& name) {
  const std::string module = name.substr(0, name.rfind('.'));
  if (std::exchange(indexed_[module], true)) return;
  std::string path = module;
  std::ranges::replace(path, '.', '/');
  path = "code/" + path + ".py";
  if (!archive_.contains(path)) return;

  Class* type = nullptr;
  std::string prefix;
  std::string_view* open = nullptr;  // The source of the function that the line may continue.
  size_t open_indent = 0;
  for (std::string_view rest = archive_.text(path); !rest.empty();) {
    heap_.spend(1);
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    const size_t indent = line.find_first_not_of(' ');
    if (indent == std::string_view::npos) continue;
    if (open != nullptr && indent > open_indent) {
      *open = {open->begin(), line.end()};
      continue;
    }
    open = nullptr;
    if (indent == 0) {
      type = nullptr;
      prefix = module;
    }
    const std::string_view content = line.substr(indent);
    if (content.starts_with("def ")) {
      const std::string method = word_at(content.substr(4));
      heap_.spend(prefix.size() / 16);
      open = &(routines_[prefix + '.' + method].source = line);
      open_indent = indent;
      if (type != nullptr) type->methods.push_back(method);
    } else if (indent == 0 && content.starts_with("class ")) {
      prefix += '.' + word_at(content.substr(6));
      type = &classes_[prefix];
      type->base = content.substr(std::min(content.find('('), content.size()));
    } else if (type != nullptr) {
      type->members.push_back(content);
    }
  }
}

const Code::Class* Code::find_class(const std::string& name) {
  index_file_of(name);
  const auto found = classes_.find(name);
  return found != classes_.end() ? &found->second : nullptr;
}

const Routine* Code::find_routine(const std::string& name) {
  index_file_of(name);
  index_file_of(name.substr(0, name.rfind('.')));
  const auto found = routines_.find(name);
  if (found == routines_.end()) return nullptr;
  auto& [source, parsed] = found->second;
  try {
    if (!parsed) parsed = parse_routine(source, heap_);
  } catch (const Error& error) {
    throw error.within("the source of " + name);
  }
  return &*parsed;
}

std::optional<Declaration> Code::find_member(const Class& type, std::string_view name) {
  heap_.spend(type.members.size());
  for (const std::string_view line : type.members) {
    if (word_at(line) == name) return parse_declaration(line, heap_);
  }
  return std::nullopt;
}

std::vector<Declaration> Code::members(const Class& type) {
  std::vector<Declaration> all;
  for (const std::string_view line : type.members) all.push_back(parse_declaration(line, heap_));
  return all;
}

}  // namespace forerun::import::torch
