// Compiled kernels by their source, so that equal nodes and other input shapes compile nothing.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <unordered_map>

namespace forerun::gpu {

template <class Compiled>
class KernelCache {
 public:
  // Null until the caller fills it in.
  std::shared_ptr<const Compiled>& operator[](const std::string& source) {
    return entries_[source];
  }

  // Once there are many, forgets the kernels that no plan uses.
  void trim() {
    if (entries_.size() <= most_entries) return;
    std::erase_if(entries_, [](const auto& entry) { return entry.second.use_count() <= 1; });
  }

 private:
  static constexpr size_t most_entries = 1024;
  std::unordered_map<std::string, std::shared_ptr<const Compiled>> entries_;
};

}  // namespace forerun::gpu
