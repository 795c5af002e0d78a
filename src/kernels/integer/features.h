// The instructions beyond the active instruction set that the integer kernels can use.
#pragma once

#include <cstdint>

namespace forerun::kernels {

struct IntegerFeatures {
  int64_t vector_bytes = 16;
  // Whether one instruction sums four products of bytes: VNNI, or ARM's SDOT.
  bool dot = false;
  // What such products take from each level, since SDOT multiplies signed bytes only.
  int32_t dot_offset = 0;
  bool pairs = false;           // Whether they are summed in pairs instead, as on x86 without VNNI.
  bool permutes_bytes = false;  // AVX-512 VBMI.

  int64_t lanes() const { return vector_bytes / 4; }
};

// Setting the environment variable FORERUN_BASELINE to 1 leaves the extensions out.
const IntegerFeatures& integer_features();

}  // namespace forerun::kernels
