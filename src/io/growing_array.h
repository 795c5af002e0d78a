// An array on its way into a .npy file.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "forerun/tensor.h"
#include "io/zip_writer.h"
#include "platform/output_file.h"

namespace forerun::io {

// Gives the bytes of a .npy file that holds `tensor` to `sink`.
void write_npy(const Tensor& tensor, ByteSink sink);

// Rows that gather on the disk of the file that they are meant for. Strings gather in memory, as
// the longest decides how all are written.
class GrowingArray {
 public:
  GrowingArray(std::string name, const Tensor& first, const std::filesystem::path& target);

  const std::string& name() const { return name_; }
  // Joins `rows` along the first axis.
  void append(const Tensor& rows);
  void write_npy(ByteSink sink) const;

 private:
  void keep(const Tensor& rows);

  std::string name_;
  DType dtype_;
  Shape shape_;
  OutputFile numbers_;
  std::vector<std::string> strings_;
};

}  // namespace forerun::io
