// The number types of IR, and the constants in its .bin file.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "graph/builder.h"
#include "import/common/importer.h"
#include "import/openvino/attributes.h"
#include "platform/mapped_file.h"

namespace forerun::import::openvino {

// The type that Forerun computes with for an element type ("f16") or a precision ("FP16"). 16-bit
// floats are computed in float32, and integers of under 8 bits in 8.
DType computed_type(std::string_view name);

class Weights {
 public:
  explicit Weights(const Source& source);

  // The elements at the `offset` and `size` that `place` gives, as a vector if there is no shape.
  // They have their computed type, and large ones stay in the file until they are packed.
  Value read(Builder& builder, const Attributes& place, std::string_view type,
             std::optional<Shape> shape = {});

 private:
  std::span<const std::byte> bytes();

  const Source& source_;
  std::shared_ptr<const io::MappedFile> file_;
};

}  // namespace forerun::import::openvino
