#include "kernels/compressed/pack.h"

#include <algorithm>

#include "kernels/elementwise/block.h"
#include "kernels/movement/copy.h"

#define HWY_TARGET_INCLUDE "kernels/compressed/pack.cc"
#include <hwy/foreach_target.h>

#include "kernels/compressed/formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace forerun::kernels::HWY_NAMESPACE::compressed {
namespace {

bool holds_exactly(WeightFormat format, const float* values, int64_t count) {
  return with_rows(format, [&](auto rows) HWY_ATTR {
    for (int64_t at = 0; at < count; at += lanes) {
      const Vector x = load_some(values + at, std::min(lanes, count - at));
      std::byte stored[Float32Rows::bytes];
      rows.write({x, x}, stored);
      if (!hn::AllTrue(floats, rows.read(stored).at[0] == x)) return false;
    }
    return true;
  });
}

// Row i goes to `to(i)`.
void write_rows(WeightFormat format, const float* values, int64_t count,
                FunctionRef<std::byte*(int64_t)> to) {
  with_rows(format, [&](auto rows) HWY_ATTR {
    for (int64_t row = 0; row < count; ++row, values += width) {
      rows.write({load(values), load(values + lanes)}, to(row));
    }
  });
}

}  // namespace
}  // namespace forerun::kernels::HWY_NAMESPACE::compressed
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace forerun::kernels {
namespace {

constexpr int64_t widest = 32;

// The integers of one column that go into the word of rows from `first` on.
uint32_t gather_word(const CompressedLayout& layout, const BlockSource& source, int64_t first,
                     int64_t column) {
  const int64_t bits = bits_of(layout.format), count = std::min(32 / bits, layout.depth - first);
  uint32_t word = 0;
  for (int64_t k = 0; k < count; ++k) {
    const int64_t bit = source.strides(first + k, column) * source.bits;
    const uint32_t level = source.data[bit / 8] >> bit % 8 & ((1U << source.bits) - 1);
    word |= (level ^ source.flip) << k * bits;
  }
  return word;
}

void pack_panel(const CompressedLayout& layout, const BlockSource& source, int64_t panel,
                std::byte* to) {
  const int64_t width = CompressedLayout::width(), first = panel * width;
  const int64_t columns = std::min(width, layout.columns - first);
  const int64_t bits = bits_of(layout.format), per_word = 32 / bits;
  const bool has_words = source.bits == bits && source.strides.depth == 1 &&
                         source.strides.column * bits % 8 == 0 &&
                         source.strides.first * bits % 8 == 0;
  const CompressedOffsets offsets(layout);
  const uint32_t flip = source.flip * (bits == 4 ? 0x11111111U : 0x01010101U);
  for (int64_t block = 0; block < layout.blocks(); ++block) {
    float header[2 * widest] = {};
    for (int64_t n = 0; n < columns; ++n) {
      header[n] = source.scales[source.block_strides(block, first + n)];
      if (layout.has_zeros)
        header[width + n] = source.zeros[source.block_strides(block, first + n)];
    }
    FORERUN_DISPATCH(compressed::write_rows)
    (layout.scale_format, header, layout.has_zeros ? 2 : 1, [&](int64_t row) {
      return to + offsets.header(panel, block) + row * offsets.header_bytes / 2;
    });
    for (int64_t k = block * layout.block; k < (block + 1) * layout.block; k += per_word) {
      auto* const words = reinterpret_cast<uint32_t*>(to + offsets.line(panel, k / per_word));
      if (has_words && k + per_word <= layout.depth) {
        const uint8_t* from = source.data + source.strides(k, first) * bits / 8;
        const int64_t step = source.strides.column * bits / 8;
        for (int64_t n = 0; n < columns; ++n) {
          uint32_t word = 0;
          std::memcpy(&word, from + n * step, sizeof word);
          words[n] = word ^ flip;
        }
      } else {
        for (int64_t n = 0; n < columns; ++n) words[n] = gather_word(layout, source, k, first + n);
      }
      std::fill(words + columns, words + width, 0);
    }
  }
}

// Rows [first, first + count) of one panel.
void pack_stretch(const CompressedLayout& layout, const FloatSource& source, int64_t panel,
                  int64_t first, int64_t count, float* buffer, std::byte* to) {
  const int64_t width = CompressedLayout::width();
  const int64_t columns = std::min(width, layout.columns - panel * width);
  const auto size = static_cast<int64_t>(size_of(source.dtype));
  // Narrower floats are gathered behind the room for their wide form.
  auto* const gathered = reinterpret_cast<std::byte*>(size == 4 ? buffer : buffer + count * width);
  if (columns < width) std::memset(gathered, 0, count * width * size);
  StridedCopy(size, {count, columns}, {source.strides.depth, source.strides.column}, {width, 1})(
      static_cast<const std::byte*>(source.data) + source.strides(first, panel * width) * size,
      gathered, Workers());
  if (size < 4) {
    cast_kernel(source.dtype, DType::float32)(
        {{{{gathered}}}, reinterpret_cast<std::byte*>(buffer), 0, 1, count * width});
  }
  // Equal matrices must have equal bytes, so the planes' last lines are filled up too.
  const int64_t lines = round_up(count, layout.planes());
  std::fill(buffer + count * width, buffer + lines * width, 0.0F);
  const CompressedOffsets offsets(layout);
  FORERUN_DISPATCH(compressed::write_rows)
  (layout.format, buffer, lines,
   [&](int64_t row) { return to + offsets.line(panel, first + row); });
}

}  // namespace

WeightFormat narrowest_format(DType dtype, const void* values, int64_t count) {
  // SSE4 has no instruction that widens a float16.
  const bool has_float16 = active_isa() != Isa::sse4;
  if (dtype == DType::bfloat16) return WeightFormat::bfloat16;
  if (dtype == DType::float16) return has_float16 ? WeightFormat::float16 : WeightFormat::float32;
  const auto holds = [&](WeightFormat format) {
    return FORERUN_DISPATCH(compressed::holds_exactly)(format, static_cast<const float*>(values),
                                                       count);
  };
  if (holds(WeightFormat::bfloat16)) return WeightFormat::bfloat16;
  return has_float16 && holds(WeightFormat::float16) ? WeightFormat::float16
                                                     : WeightFormat::float32;
}

void pack(const CompressedLayout& layout, const FloatSource& source, std::byte* to,
          Workers workers) {
  constexpr int64_t stretch = 128;
  const auto pack_panels = [&](int64_t begin, int64_t end, int /*part*/) {
    alignas(64) float buffer[2 * stretch * widest];
    // Where a row of the source is contiguous, neighbouring panels share its lines and pages.
    constexpr int64_t abreast = 16;
    for (; begin < end; begin += abreast) {
      for (int64_t k = 0; k < layout.depth; k += stretch) {
        for (int64_t panel = begin; panel < std::min(end, begin + abreast); ++panel) {
          pack_stretch(layout, source, panel, k, std::min(stretch, layout.depth - k), buffer, to);
        }
      }
    }
  };
  workers.for_ranges(layout.panels(), 4 * layout.panel_bytes(), pack_panels);
}

void pack(const CompressedLayout& layout, const BlockSource& source, std::byte* to,
          Workers workers) {
  workers.for_ranges(layout.panels(), 4 * layout.panel_bytes(),
                     [&](int64_t begin, int64_t end, int /*part*/) {
                       for (; begin < end; ++begin) {
                         pack_panel(layout, source, begin, to);
                       }
                     });
}

}  // namespace forerun::kernels
#endif
