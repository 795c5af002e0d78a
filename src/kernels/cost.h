// The cost model: what work costs, and how much of it fits a cache. It decides how work is blocked
// and divided among threads, and which method a layer takes.
#pragma once

#include <cstdint>

#include "platform/processor.h"

namespace forerun::kernels {

// In the unit of `Workers`: one simple operation on a float in the L2 cache.

constexpr int64_t copy_cost(int64_t bytes) { return bytes / 4 + 1; }

constexpr int64_t gemm_cost(int64_t rows, int64_t depth, int64_t columns) {
  constexpr int64_t multiply_adds_in_unit = 8;
  constexpr int64_t reading_b_in_rows = 2, writing_c_in_depth = 4;
  return (rows + reading_b_in_rows) * (depth + writing_c_in_depth) * columns /
             multiply_adds_in_unit +
         1;
}

// Of one output pixel.
constexpr int64_t depthwise_cost(int64_t taps, int64_t channels) {
  constexpr int64_t multiply_adds_in_unit = 6, writing_in_taps = 6;
  return (taps + writing_in_taps) * channels / multiply_adds_in_unit;
}

// In cycles, for choosing between methods. They are the same on all machines with the same vectors.
namespace cycles {

inline constexpr double multiply_add = 0.5;  // Of one vector.
inline constexpr double multiply_add_latency = 4;
// A multiply-add that reads its own vector of weights. ARM cores can load fewer than they multiply.
#ifdef __aarch64__
inline constexpr double loading_multiply_add = 0.75;
#else
inline constexpr double loading_multiply_add = 0.5;
#endif
inline constexpr double tile_start = 3;    // Clearing and storing one vector of sums.
inline constexpr double transform = 3;     // One vector, to or from a point of Winograd's.
inline constexpr double locate_tile = 30;  // The addresses of one tile's pixels.
inline constexpr double round_row = 4, round_vector = 1.5;  // To integers of 16 bits.
inline constexpr double narrow_term = 0.1;                  // One float of A, to bfloat16.
inline constexpr double kernel_call = 60;
inline constexpr double stream_weight = 0.5;  // One float from memory.
inline constexpr double short_product = 1.1;  // The factor for a product of few rows.
// Finding the zeros and parking one vector of sums, for each step of the depth.
inline constexpr double skipping_block = 0.06;
// A term of a product in pairs, where one pair is among three terms or among four.
inline constexpr double paired_of_three = 0.37, paired_of_four = 0.42;
inline constexpr double scale_row = 0.6;      // For each step of its depth.
inline constexpr double survey_column = 1.5;  // Of one vector, for each step of the depth.
inline constexpr double paired_tile_start = 4;

}  // namespace cycles

// In bytes. A block of operands takes half of a cache, and leaves the rest to what streams past.
inline int64_t level1_block() { return cache_sizes().level1 / 2; }
inline int64_t level2_block() { return cache_sizes().level2 / 2; }

}  // namespace forerun::kernels
