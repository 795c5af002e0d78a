// Short vectors that stay off the heap.
#pragma once

#include <cstddef>
#include <memory_resource>
#include <vector>

namespace forerun {

// Vectors made from it lie on the stack until it is used up, and on the heap after that.
template <size_t Bytes>
class StackMemory {
 public:
  template <class T>
  std::pmr::vector<T> vector(size_t size) {
    return std::pmr::vector<T>(size, &resource_);
  }

 private:
  std::byte buffer_[Bytes];
  std::pmr::monotonic_buffer_resource resource_{buffer_, Bytes, std::pmr::new_delete_resource()};
};

}  // namespace forerun
