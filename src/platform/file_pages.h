// Gives back the pages of a mapped file once its weights have been read, so that loading does not
// hold a model twice. The pages come in again if they are read again.
#pragma once

#include <cstddef>
#include <span>

#include "forerun/tensor.h"

namespace forerun {

// Says, for as long as it lives, that some memory is a read-only map of a file.
class FilePages {
 public:
  explicit FilePages(std::span<const std::byte> mapped);
  ~FilePages();
  FilePages(const FilePages&) = delete;
  FilePages& operator=(const FilePages&) = delete;

  // Does nothing unless the tensor is large and lies in such memory.
  static void release(const Tensor& tensor, bool whole_file = false);
  // Copies the bytes of a contiguous tensor, and releases its pages as it goes.
  static void copy(const Tensor& tensor, void* to);

 private:
  std::span<const std::byte> mapped_;
};

}  // namespace forerun
