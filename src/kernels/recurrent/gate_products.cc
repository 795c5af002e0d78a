#include "kernels/recurrent/gate_products.h"

#include <algorithm>
#include <utility>

#define HWY_TARGET_INCLUDE "kernels/recurrent/gate_products.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {
namespace {

struct Range {
  int64_t begin, end;
};

// Adds rows of the weights to the sums of this step, and with `Both` to those of the next.
template <bool Both, int Gates>
HWY_INLINE void add_rows(const GateProducts& p, const float* weights, int64_t stride, Range rows,
                         Vector (&now)[Gates], Vector (&later)[Gates]) {
  weights += rows.begin * stride;
  for (int64_t row = rows.begin; row < rows.end; ++row, weights += stride) {
#pragma GCC unroll 4
    for (int gate = 0; gate < Gates; ++gate) {
      Vector weight = load(weights + gate * p.gate_stride);
#if HWY_ARCH_X86
      if constexpr (Both) asm("" : "+v"(weight.raw));  // Or GCC loads it once for each use.
#endif
      now[gate] = hn::MulAdd(splat(p.hidden[row]), weight, now[gate]);
      if constexpr (Both) later[gate] = hn::MulAdd(splat(p.next[row]), weight, later[gate]);
    }
  }
}

template <int Gates>
void multiply(const GateProducts& p, int64_t first, const float* weights, int64_t stride) {
  const Range own{first, std::min(first + lanes, p.units)};
  Range behind{0, own.begin}, ahead{own.end, p.units};
  if (!p.upwards) std::swap(behind, ahead);
  float* const carried = p.carried + first * Gates;

  Vector now[Gates], later[Gates];
#pragma GCC unroll 4
  for (int gate = 0; gate < Gates; ++gate) {
    now[gate] = p.has_carried ? load(carried + gate * lanes) : splat(0);
    later[gate] = splat(0);
  }
  if (!p.has_carried) add_rows<false>(p, weights, stride, ahead, now, later);
  // These come before the units behind, the last of whose gates may still be under way.
  add_rows<false>(p, weights, stride, own, now, later);
  if (p.next != nullptr) {
    add_rows<true>(p, weights, stride, behind, now, later);
#pragma GCC unroll 4
    for (int gate = 0; gate < Gates; ++gate) store(later[gate], carried + gate * lanes);
  } else {
    add_rows<false>(p, weights, stride, behind, now, later);
  }
#pragma GCC unroll 4
  for (int gate = 0; gate < Gates; ++gate) {
    store_some(now[gate], p.products + gate * p.units + first, own.end - first);
  }
}

}  // namespace

GateProductKernel gate_product_kernel(int gates) { return gates == 4 ? multiply<4> : multiply<3>; }

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

GateProductKernel gate_product_kernel(int gates) {
  return FORERUN_DISPATCH(gate_product_kernel)(gates);
}

}  // namespace forerun::kernels
#endif
