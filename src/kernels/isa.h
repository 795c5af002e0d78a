// Chooses the SIMD instruction set that the kernels use.
#pragma once

#include <string_view>

namespace forerun::kernels {

enum class Isa { sse4, avx2, avx512, neon };

// The best that the CPU has, capped by the environment variable FORERUN_ISA. It is settled on the
// first call, since packed weights depend on it.
Isa active_isa();

std::string_view to_string(Isa isa);

}  // namespace forerun::kernels
