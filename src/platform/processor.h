// What the system says of the processor, and the registers that set how it computes.
#pragma once

#include <cstdint>

namespace forerun {

// The cores that the affinity mask and the control group allow.
int usable_cores();

// The data caches of one core, in bytes.
struct CacheSizes {
  int64_t level1;
  int64_t level2;
};
const CacheSizes& cache_sizes();

// Whether vector additions have units of their own beside the multiply-adds, as from AMD's Zen 3
// on.
bool has_spare_adders();

// The calling thread's floating-point mode, and the pause of a loop that polls.
#ifdef __aarch64__
inline constexpr uint32_t flush_denormals_bits = 1U << 24;
inline uint32_t float_mode() { return __builtin_aarch64_get_fpcr(); }
inline void set_float_mode(uint32_t mode) { __builtin_aarch64_set_fpcr(mode); }
inline void relax() { asm volatile("yield"); }
#else
inline constexpr uint32_t flush_denormals_bits = 0x8040;
inline uint32_t float_mode() { return __builtin_ia32_stmxcsr(); }
inline void set_float_mode(uint32_t mode) { __builtin_ia32_ldmxcsr(mode); }
inline void relax() { __builtin_ia32_pause(); }
#endif

}  // namespace forerun
