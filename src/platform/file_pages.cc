#include "platform/file_pages.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

#include "platform/fork.h"

namespace forerun {
namespace {

struct Maps {
  ForkSafeMutex mutex;
  std::vector<const FilePages*> all;
};

// It has no destructor, as a thread may still be loading when the process ends.
Maps& maps() {
  static Maps& only = *new Maps;
  return only;
}

}  // namespace

FilePages::FilePages(std::span<const std::byte> mapped) : mapped_(mapped) {
  const std::lock_guard lock(maps().mutex);
  maps().all.push_back(this);
}

FilePages::~FilePages() {
  const std::lock_guard lock(maps().mutex);
  std::erase(maps().all, this);
}

void FilePages::release(const Tensor& tensor, bool whole_file) {
  constexpr size_t least_bytes = size_t{128} << 10;
  if (!tensor.allocated() || tensor.owns_storage() || tensor.byte_count() < least_bytes) return;
  const auto first = reinterpret_cast<uintptr_t>(tensor.data());
  const std::lock_guard lock(maps().mutex);
  for (const FilePages* pages : maps().all) {
    const auto start = reinterpret_cast<uintptr_t>(pages->mapped_.data());
    if (first < start || first + tensor.byte_count() > start + pages->mapped_.size()) continue;
    // The system maps the pages around each one that is read, so some of those before it go too.
    constexpr uintptr_t around = uintptr_t{2} << 20;
    const uintptr_t from = whole_file ? start : std::max(start, first / around * around);
    const uintptr_t end = whole_file ? start + pages->mapped_.size() : first + tensor.byte_count();
    madvise(static_cast<std::byte*>(tensor.data()) - (first - from), end - from, MADV_DONTNEED);
  }
}

void FilePages::copy(const Tensor& tensor, void* to) {
  constexpr int64_t piece_count = 1 << 19;
  // Each small tensor that was read has left the pages around it, and memory is about to peak.
  if (tensor.count() > piece_count) release(tensor, /*whole_file=*/true);
  for (int64_t first = 0; first < tensor.count(); first += piece_count) {
    const Tensor piece = tensor.view({std::min(piece_count, tensor.count() - first)}, first);
    std::memcpy(static_cast<std::byte*>(to) + first * size_of(tensor.dtype()), piece.data(),
                piece.byte_count());
    release(piece);
  }
}

}  // namespace forerun
