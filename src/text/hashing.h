// Ops that hash strings and features, to the same bits as the frameworks.
#pragma once

#include <optional>

#include "graph/ops/text/strings.h"

namespace forerun::op {

// (strings) -> int64 A hash of each, modulo `buckets`: SipHash-2-4 where there is a key, and
// otherwise FarmHash's fingerprint.
struct HashStrings : PureHosted {
  static constexpr std::string_view name = "HashStrings";
  int64_t buckets = 1;
  Ints key;  // Two numbers, or none.
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

// (x) MurmurHash3's 32 bits, of the bytes of each string or number.
struct MurmurHash : PureHosted {
  static constexpr std::string_view name = "MurmurHash";
  uint32_t seed = 0;
  DType result = DType::uint32;  // Or int32.
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

// (row count, then for each feature: rows, values) -> (indices [n, 2], values [n], shape [2])
// Every combination of one value of each feature in a row, as a sparse matrix. The last feature
// changes fastest. A feature's values are strings or int64, and `rows` gives each one's row, in
// rising order. If `rows` is left out, the values are a matrix.
struct CrossFeatures : PureHosted {
  static constexpr std::string_view name = "CrossFeatures";
  // TensorFlow's default.
  static constexpr int64_t usual_seed = 0xdecafcaffe;
  // With a separator a combination is its parts joined. Without one it is their hash.
  std::optional<std::string> separator;
  int64_t buckets = 0;  // 0 for as many as int64 has.
  int64_t seed = usual_seed;
  Types infer(const Operands& in) const;
  Tensors run(TensorSpan in) const;
};

}  // namespace forerun::op
