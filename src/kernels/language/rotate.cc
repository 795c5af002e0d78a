#include "kernels/language/rotate.h"

#include <algorithm>

#define HWY_TARGET_INCLUDE "kernels/language/rotate.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {

void rotate(const Rotation& by, const float* x, int64_t count, int64_t depth, float* y) {
  for (; count > 0; --count, x += depth, y += depth) {
    for (int64_t at = 0; at < by.pairs; at += lanes) {
      const int64_t some = std::min(lanes, by.pairs - at);
      const Vector cosine = load_some(by.cosines + at, some), sine = load_some(by.sines + at, some);
      const auto turn = [&](Vector& a, Vector& b) HWY_ATTR {
        const Vector turned = hn::NegMulAdd(sine, b, cosine * a);
        b = hn::MulAdd(sine, a, cosine * b);
        a = turned;
      };
      Vector a, b;
      if (by.interleaved) {
        float pairs[2 * lanes] = {};
        std::copy_n(x + 2 * at, 2 * some, pairs);
        hn::LoadInterleaved2(floats, pairs, a, b);
        turn(a, b);
        hn::StoreInterleaved2(a, b, floats, pairs);
        std::copy_n(pairs, 2 * some, y + 2 * at);
      } else {
        turn(a = load_some(x + at, some), b = load_some(x + by.pairs + at, some));
        store_some(a, y + at, some);
        store_some(b, y + by.pairs + at, some);
      }
    }
    std::copy(x + 2 * by.pairs, x + depth, y + 2 * by.pairs);
  }
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void forerun::kernels::rotate(const Rotation& rotation, const float* x, int64_t count,
                              int64_t depth, float* y) {
  FORERUN_DISPATCH(rotate)(rotation, x, count, depth, y);
}
#endif
