// The inner loops of the integer depthwise convolution.
#include <algorithm>
#include <span>
#include <utility>

#include "kernels/elementwise/activation.h"
#include "kernels/integer/depthwise.h"

#define HWY_TARGET_INCLUDE "kernels/integer/depthwise_rows.cc"
#include <hwy/foreach_target.h>

#include "kernels/integer/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE {

using Job = IntegerDepthwise::Job;

// The fields of a record.
constexpr int64_t field_bytes = 4 * vector_bytes;
constexpr int64_t start_field = 2 * field_bytes;
constexpr int64_t first_weights = 3 * field_bytes;

HWY_INLINE Four<Words> load_field(const std::byte* field) {
  return {{load_quads(field), load_quads(field + vector_bytes),
           load_quads(field + 2 * vector_bytes), load_quads(field + 3 * vector_bytes)}};
}

// The next two multiply the levels of four taps by their weights, in block order.

struct ByteTaps {
  static constexpr int64_t weight_bytes = field_bytes;
  using Levels = Four<Words>;
  using Weights = Four<Words>;

  static HWY_INLINE Levels levels(Bytes a, Bytes b, Bytes c, Bytes d) {
    return interleave(a, b, c, d);
  }
  static HWY_INLINE Weights weights(const std::byte* field) { return load_field(field); }
  static HWY_INLINE Four<Words> add(Four<Words> sums, const Levels& x, const Weights& w) {
#pragma GCC unroll 4
    for (int v = 0; v < 4; ++v)
      sums.at[v] = NativeDot::add(sums.at[v], NativeDot::levels(x.at[v]), w.at[v]);
    return sums;
  }
};

struct ShortTaps {
  static constexpr int64_t weight_bytes = 2 * field_bytes;
  struct Levels {
    Four<Shorts> first, last;
  };
  using Weights = const std::byte*;  // They are too many for the registers.

  static HWY_INLINE Four<Shorts> pairs(Bytes a, Bytes b) {
    const Bytes low = hn::InterleaveLower(bytes, a, b), high = hn::InterleaveUpper(bytes, a, b);
    const Bytes none = hn::Zero(bytes);
    return {{hn::BitCast(shorts, hn::InterleaveLower(bytes, low, none)),
             hn::BitCast(shorts, hn::InterleaveUpper(bytes, low, none)),
             hn::BitCast(shorts, hn::InterleaveLower(bytes, high, none)),
             hn::BitCast(shorts, hn::InterleaveUpper(bytes, high, none))}};
  }
  static HWY_INLINE Levels levels(Bytes a, Bytes b, Bytes c, Bytes d) {
    return {pairs(a, b), pairs(c, d)};
  }
  static HWY_INLINE Weights weights(const std::byte* field) { return field; }
  static HWY_INLINE Four<Words> add(Four<Words> sums, const Levels& x, Weights w) {
    const auto factor = [w](int index) HWY_ATTR {
      return hn::BitCast(shorts, load_quads(w + index * vector_bytes));
    };
#pragma GCC unroll 4
    for (int v = 0; v < 4; ++v) {
      sums.at[v] =
          add_pairs(add_pairs(sums.at[v], x.first.at[v], factor(v)), x.last.at[v], factor(4 + v));
    }
    return sums;
  }
};

HWY_INLINE Vector scaled(Words sum, const std::byte* record, int v) {
  const auto* scales = reinterpret_cast<const float*>(record);
  return hn::MulAdd(hn::ConvertTo(floats, sum), load(scales + v * lanes),
                    load(scales + (4 + v) * lanes));
}

HWY_INLINE const Rounding& rounding_of(const Job& job) {
  return std::get_if<DepthwiseLayer::Quantized>(&job.layer.form)->result;
}

// The next three say where the sums of a vector start, and store `count` results from them, by the
// time that they `finish`.

class ByteResults {
 public:
  HWY_INLINE explicit ByteResults(const Job& job)
      : narrowing_(rounding_of(job).levels[0], job.y_flip), y_(static_cast<uint8_t*>(job.y)) {}

  static HWY_INLINE Four<Words> start(const std::byte* record) {
    return load_field(record + start_field);
  }

  HWY_INLINE void store(Four<Words> sums, const std::byte* record, int64_t at,
                        int64_t count) const {
#pragma GCC unroll 4
    for (int v = 0; v < 4; ++v) sums.at[v] = nearest(scaled(sums.at[v], record, v));
    store_first(narrowing_.from_block_order(sums), bytes, y_ + at, count);
  }
  static void finish() {}

 private:
  Narrowing narrowing_;
  uint8_t* y_;
};

class LateResults {
 public:
  HWY_INLINE explicit LateResults(const Job& job) : job_(job) {}

  static HWY_INLINE Four<Words> start(const std::byte* record) {
    return ByteResults::start(record);
  }

  HWY_INLINE void store(const Four<Words>& sums, const std::byte* record, int64_t at,
                        int64_t count) {
#pragma GCC unroll 4
    for (int v = 0; v < 4; ++v)
      hn::Store(scaled(sums.at[v], record, v), floats, real_ + (4 * waiting_ + v) * lanes);
    places_[waiting_] = {record, at, count};
    if (HWY_UNLIKELY(++waiting_ == room)) finish();
  }

  HWY_NOINLINE void finish() {
    activate(rounding_of(job_).activation, real_, waiting_, vector_bytes, vector_bytes);
    const Narrowing narrowing({}, job_.y_flip);
    const int64_t late = job_.layer.record_bytes - Rounding::late_fields * field_bytes;
    auto* const y = static_cast<uint8_t*>(job_.y);
    const float* real = real_;
    for (const auto [record, at, count] : std::span(places_, std::exchange(waiting_, 0))) {
      const auto* numbers = reinterpret_cast<const float*>(record + late);
      Four<Words> levels = four_times(hn::Zero(words));
#pragma GCC unroll 4
      for (int v = 0; v < 4; ++v, real += lanes)
        levels.at[v] = LateRounder::at(numbers + v * lanes, vector_bytes)(load(real));
      store_first(narrowing.from_block_order(levels), bytes, y + at, count);
    }
  }

 private:
  static constexpr int64_t room = 24;
  struct Place {
    const std::byte* record;
    int64_t at, count;
  };

  HWY_ALIGN float real_[room * vector_bytes];
  Place places_[room];
  int64_t waiting_ = 0;
  const Job& job_;
};

class FloatResults {
 public:
  HWY_INLINE explicit FloatResults(const Job& job)
      : bounds_(*std::get_if<DepthwiseLayer::Fitted>(&job.layer.form)),
        x_zero_(job.x_zeros.shared - integer_features().dot_offset),
        x_scale_(job.x_scale),
        y_(static_cast<float*>(job.y)) {}

  static HWY_INLINE Four<Words> start(const std::byte* /*record*/) {
    return four_times(hn::Zero(words));
  }

  HWY_INLINE void store(const Four<Words>& sums, const std::byte* record, int64_t at,
                        int64_t count) const {
    const auto* scales = reinterpret_cast<const float*>(record);
    const Four<Words> starts = load_field(record + start_field);
    Four<Vector> results = four_times(splat(0));
#pragma GCC unroll 4
    for (int v = 0; v < 4; ++v) {
      const Vector sum = hn::ConvertTo(floats, sums.at[v] + starts.at[v] * hn::Set(words, x_zero_));
      const Vector result = hn::MulAdd(sum * splat(x_scale_), load(scales + v * lanes),
                                       load(scales + (4 + v) * lanes));
      results.at[v] = at_most(at_least(result, splat(bounds_.lowest)), splat(bounds_.highest));
    }
    results = out_of_block_order(results);
#pragma GCC unroll 4
    for (int v = 0; v < 4; ++v) {
      const int64_t rest = std::min<int64_t>(count - v * lanes, lanes);
      if (rest > 0) store_first(results.at[v], floats, y_ + at + v * lanes, rest);
    }
  }
  static void finish() {}

 private:
  DepthwiseLayer::Fitted bounds_;
  int32_t x_zero_;
  float x_scale_;
  float* y_;
};

// Calls body(period, offset in the period, record, bytes) for each vector of a row of the result.
template <class Body>
HWY_INLINE void for_columns(const Job& job, const Body& body) {
  const int64_t period = job.layer.period, width = job.strip.x.output * job.layer.channels;
  const std::byte* const records = job.layer.records.get();
  const int64_t record_bytes = job.layer.record_bytes;
  for (int64_t index = 0; index * period < width; ++index) {
    const std::byte* record = records;
    const int64_t rest = width - index * period;
    for (int64_t at = 0; at < std::min(period, rest); at += vector_bytes) {
      const int64_t offset = std::min(at, period - vector_bytes);
      body(index, offset, record, std::min(vector_bytes, rest - offset));
      record += record_bytes;
    }
  }
}

template <class Taps, class Results>
HWY_NOINLINE void convolve_any(const Job& job) {
  Results results(job);
  const int64_t width = job.strip.x.output * job.layer.channels, rows = job.rows;
  const int64_t pitch = job.strip.pitch * job.strip.y.stride, terms = job.layer.terms;
  const int64_t* const end = job.taps + 4 * job.layer.quads;
  for_columns(
      job, [&](int64_t index, int64_t at, const std::byte* record, int64_t count)
               __attribute__((always_inline)) HWY_ATTR {
                 at += index * job.layer.period;
                 for (int64_t row = 0; row < rows; ++row) {
                   const uint8_t* x = job.x + row * pitch + at;
                   const std::byte* field = record + first_weights;
                   Four<Words> sums = Results::start(record);
                   for (const int64_t* taps = job.taps; taps != end;
                        taps += 4, field += terms * field_bytes) {
                     const auto quads =
                         Taps::levels(hn::LoadU(bytes, x + taps[0]), hn::LoadU(bytes, x + taps[1]),
                                      hn::LoadU(bytes, x + taps[2]), hn::LoadU(bytes, x + taps[3]));
                     sums = Taps::add(sums, quads, Taps::weights(field));
                     if (std::is_same_v<Taps, ByteTaps> && terms == 2)
                       sums = Taps::add(sums, quads, Taps::weights(field + field_bytes));
                   }
                   results.store(sums, record, row * width + at, count);
                 }
               });
  results.finish();
}

// The three taps of a row of the window, as it moves down one column of vectors.
template <class Taps>
struct Column {
  uintptr_t taps[3];
  int64_t pitches[3];  // 0 for a tap in the padding.
  int64_t row;
  uint64_t height;
  const uint8_t* zeros;

  HWY_INLINE typename Taps::Levels next() {
    Bytes first, second, last;
    if (HWY_LIKELY(static_cast<uint64_t>(row++) < height)) {
      first = at(0), second = at(1), last = at(2);
      // The hardware does not foresee the columns to come.
      __builtin_prefetch(address(1, 192));
      __builtin_prefetch(address(2, 192));
    } else {
      first = second = last = hn::LoadU(bytes, zeros);
    }
#pragma GCC unroll 3
    for (int tap = 0; tap < 3; ++tap) taps[tap] += pitches[tap];
    return Taps::levels(first, second, last, last);
  }
  HWY_INLINE const uint8_t* address(int tap, int ahead) const {
    // A tap may start outside the image. NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<const uint8_t*>(taps[tap] + ahead);
  }
  HWY_INLINE Bytes at(int tap) const { return hn::LoadU(bytes, address(tap, 0)); }
};

template <class Taps, class Results, int Stride>
HWY_NOINLINE void slide_down(const Job& job) {
  Results results(job);
  const WindowAxis across = job.strip.x, down = job.strip.y;
  const int64_t channels = job.layer.channels, width = across.output * channels, rows = job.rows;
  HWY_ALIGN uint8_t shared_zero[vector_bytes];
  hn::Store(hn::Set(bytes, job.x_zeros.shared), bytes, shared_zero);
  const uint8_t* const own_zeros = job.x_zeros.by_channel;
  const bool direct = job.taps == nullptr;
  const int64_t pitch = direct ? across.input * channels : job.strip.pitch;
  const int64_t top = direct ? job.first_row * Stride - down.pad_before : 0;
  const uint64_t height = direct ? down.input : INT64_MAX;
  const uintptr_t origin = reinterpret_cast<uintptr_t>(job.x) + top * pitch;

  for_columns(
      job, [&](int64_t index, int64_t at, const std::byte* record,
               int64_t count) __attribute__((always_inline)) HWY_ATTR {
        const int64_t start = index * job.layer.period + at;
        const uint8_t* const padding = own_zeros != nullptr ? own_zeros + at : shared_zero;
        Column<Taps> column{.row = top, .height = height, .zeros = padding};
#pragma GCC unroll 3
        for (int tap = 0; tap < 3; ++tap) {
          const int64_t pixel = index * across.stride + tap * across.dilation - across.pad_before;
          const bool inside = !direct || (pixel >= 0 && pixel < across.input);
          column.taps[tap] = inside
                                 ? origin + (direct ? pixel * channels + at : start + job.taps[tap])
                                 : reinterpret_cast<uintptr_t>(padding);
          column.pitches[tap] = inside ? pitch : 0;
        }
        const auto upper = Taps::weights(record + first_weights);
        const auto middle = Taps::weights(record + first_weights + Taps::weight_bytes);
        const auto lower = Taps::weights(record + first_weights + 2 * Taps::weight_bytes);

        // `sums` lacks the last row of its window by the top of the loop, and `later` the last two.
        Four<Words> sums = Taps::add(Results::start(record), column.next(), upper);
        Four<Words> later = Results::start(record);
        if constexpr (Stride == 1) {
          const auto quads = column.next();
          sums = Taps::add(sums, quads, middle);
          later = Taps::add(Results::start(record), quads, upper);
        }
        for (int64_t row = 0, to = start; row < rows; ++row, to += width) {
          if constexpr (Stride == 2) sums = Taps::add(sums, column.next(), middle);
          const auto quads = column.next();
          results.store(Taps::add(sums, quads, lower), record, to, count);
          if constexpr (Stride == 1) sums = Taps::add(later, quads, middle);
          (Stride == 1 ? later : sums) = Taps::add(Results::start(record), quads, upper);
        }
      });
  results.finish();
}

template <class Taps, class Results>
void convolve(const Job& job) {
  if (!job.layer.slides) return convolve_any<Taps, Results>(job);
  return job.strip.y.stride == 1 ? slide_down<Taps, Results, 1>(job)
                                 : slide_down<Taps, Results, 2>(job);
}

template <class Taps>
void convolve(const Job& job) {
  if (job.layer.rounds_late) return convolve<Taps, LateResults>(job);
  const bool fitted = std::holds_alternative<DepthwiseLayer::Fitted>(job.layer.form);
  return fitted ? convolve<Taps, FloatResults>(job) : convolve<Taps, ByteResults>(job);
}

void run_depthwise(const Job& job) {
  with_dot([&]<class Dot>(Dot) {
    convolve<std::conditional_t<std::is_same_v<Dot, NativeDot>, ByteTaps, ShortTaps>>(job);
  });
}

}  // namespace forerun::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
void forerun::kernels::run_depthwise(const IntegerDepthwise::Job& job) {
  FORERUN_DISPATCH(run_depthwise)(job);
}
#endif
