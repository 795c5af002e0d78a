#include "kernels/reduce/ranking_scans.h"

#include <algorithm>

#define HWY_TARGET_INCLUDE "kernels/reduce/ranking_scans.cc"
#include <hwy/foreach_target.h>

#include "kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {

int64_t find_outside(const float* x, int64_t first, int64_t end, float low, float high) {
  for (; first + lanes <= end; first += lanes) {
    const Vector values = load(x + first);
    const auto outside = hn::Not(hn::And(values >= splat(low), values <= splat(high)));
    if (!hn::AllFalse(floats, outside)) return first + hn::FindFirstTrue(floats, outside);
  }
  while (first < end && x[first] >= low && x[first] <= high) ++first;
  return first;
}

bool keep_unless_overlapping(const float* corners, float limit, BoxGroup* kept, int64_t count) {
  const float top = std::min(corners[0], corners[2]), bottom = std::max(corners[0], corners[2]);
  const float left = std::min(corners[1], corners[3]), right = std::max(corners[1], corners[3]);
  const float area = (bottom - top) * (right - left);
  for (int64_t first = 0; first < count; first += lanes) {
    const BoxGroup& group = kept[first / BoxGroup::size];
    const int64_t at = first % BoxGroup::size;
    const Vector height =
        hn::Min(splat(bottom), load(group.bottom + at)) - hn::Max(splat(top), load(group.top + at));
    const Vector width =
        hn::Min(splat(right), load(group.right + at)) - hn::Max(splat(left), load(group.left + at));
    const Vector shared = hn::Max(height, splat(0)) * hn::Max(width, splat(0));
    const Vector overlap = shared / (splat(area) + load(group.area + at) - shared);
    const auto present = hn::FirstN(floats, std::min(lanes, count - first));
    if (!hn::AllFalse(floats, hn::And(overlap > splat(limit), present))) return false;
  }
  BoxGroup& group = kept[count / BoxGroup::size];
  const int64_t at = count % BoxGroup::size;
  if (at == 0) group = {};
  group.top[at] = top;
  group.left[at] = left;
  group.bottom[at] = bottom;
  group.right[at] = right;
  group.area[at] = area;
  return true;
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {

int64_t find_outside(const float* x, int64_t first, int64_t end, float low, float high) {
  return FORERUN_DISPATCH(find_outside)(x, first, end, low, high);
}

bool keep_unless_overlapping(const float* corners, float limit, BoxGroup* kept, int64_t count) {
  return FORERUN_DISPATCH(keep_unless_overlapping)(corners, limit, kept, count);
}

}  // namespace forerun::kernels
#endif
