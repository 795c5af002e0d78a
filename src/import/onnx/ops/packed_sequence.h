// Sequences whose length shows only in a run. One is packed into an int64 vector, so that branches
// and loops carry it as any tensor: for each item its rank, its extents, and its bytes in whole
// words.
#pragma once

#include "graph/op.h"

namespace forerun::import::onnx {

// (packed, position?, item?) Inserts the item, by default at the end. Without one, erases an item,
// by default the last.
struct SequenceEdit {
  static constexpr std::string_view name = "SequenceEdit";
  static constexpr std::string_view fields = "dtype";
  DType dtype = DType::float32;
  Types infer(const Operands& in) const;
  std::vector<Tensor> run(std::span<const Tensor> in) const;
};

// (packed, position?) One item, or without a position the number of items.
struct SequenceRead {
  static constexpr std::string_view name = "SequenceRead";
  static constexpr std::string_view fields = "item";
  Type item;
  Types infer(const Operands& in) const;
  std::vector<Tensor> run(std::span<const Tensor> in) const;
};

// (x, sizes) Packs the parts of x along an axis. A size of rank 0 is that of all parts but the
// last.
struct SequenceSplit {
  static constexpr std::string_view name = "SequenceSplit";
  static constexpr std::string_view fields = "axis drops_axis";
  int64_t axis = 0;
  bool drops_axis = false;
  Types infer(const Operands& in) const;
  std::vector<Tensor> run(std::span<const Tensor> in) const;
};

// (packed) The items, joined along one of their axes or along a new one.
struct SequenceJoin {
  static constexpr std::string_view name = "SequenceJoin";
  static constexpr std::string_view fields = "item axis new_axis";
  Type item;
  int64_t axis = 0;
  bool new_axis = false;
  Types infer(const Operands& in) const;
  std::vector<Tensor> run(std::span<const Tensor> in) const;
};

}  // namespace forerun::import::onnx
