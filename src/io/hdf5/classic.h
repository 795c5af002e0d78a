// Reads the oldest structures of HDF5, which are those that h5py writes by default: superblock 0,
// object headers of version 1, groups as symbol tables, and contiguous arrays.
//
// libhdf5 takes milliseconds to start and tens of microseconds for each object, which would be most
// of a model's load. Every size is checked here, and damage is an error.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "forerun/shape.h"

namespace forerun::io {

// A group or a dataset. An empty `optional` stands for what is stored in some other way.
class ClassicObject {
 public:
  static std::optional<ClassicObject> root(std::string_view file);

  bool is_group() const { return !symbol_table_.empty(); }
  std::vector<std::string> members() const;
  bool contains(std::string_view name) const { return !entry_of(name).empty(); }
  // Throws if there is no such member.
  std::optional<ClassicObject> member(std::string_view name) const;

  bool has_attribute(std::string_view name) const { return attribute(name) != nullptr; }
  // Those of an attribute that the object has.
  std::optional<std::vector<std::string>> strings(std::string_view name) const;

  struct Floats {
    Shape shape;
    uint64_t offset;  // In the file, which may end before they do.
  };
  std::optional<Floats> floats() const;

 private:
  struct Attribute {
    std::string_view name, type, space, elements;
  };

  static std::optional<ClassicObject> at(std::string_view file, uint64_t address);
  bool add_message(uint64_t type, std::string_view body);
  const Attribute* attribute(std::string_view name) const;
  std::string_view entry_of(std::string_view name) const;
  std::string_view name_at(std::string_view place) const;

  std::string_view file_;
  std::string_view symbol_table_, names_;
  std::string_view space_, type_, layout_;
  std::vector<Attribute> attributes_;
};

}  // namespace forerun::io
