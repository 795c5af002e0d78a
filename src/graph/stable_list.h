// A list whose items stay where they are as it grows.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace forerun {

// A std::deque would make one allocation for each item of a few hundred bytes.
template <class T>
class StableList {
 public:
  size_t size() const { return size_; }
  T& operator[](size_t index) { return blocks_[index / block_size][index % block_size]; }
  const T& operator[](size_t index) const {
    return blocks_[index / block_size][index % block_size];
  }

  void push_back(T&& item) {
    if (size_ == blocks_.size() * block_size) blocks_.emplace_back().reserve(block_size);
    blocks_[size_ / block_size].push_back(std::move(item));
    ++size_;
  }
  void pop_back() { blocks_[--size_ / block_size].pop_back(); }

 private:
  static constexpr size_t block_size = 64;

  std::vector<std::vector<T>> blocks_;
  size_t size_ = 0;
};

}  // namespace forerun
