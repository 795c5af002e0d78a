#include "backends/gpu/ops/tiled_product.h"

#include <algorithm>

#include "backends/gpu/ops/tiling.h"
#include "backends/gpu/ops/window.h"

namespace forerun::gpu {
namespace {

// While one slab of a and b is multiplied out of shared memory, the next is on its way to
// registers. A thread's rows, and its quads of columns, are spread over the tile, so that
// neighbouring threads read neighbouring quads.
constexpr std::string_view product_text = R"(
  int part = GROUP;
  int first_column = peel(part, $column_tiles) * $tile_columns;
  int first_row = peel(part, $row_tiles) * $tile_rows;
  int batch = peel(part, $batches);
  int begin = part * $part_depth, end = min(begin + $part_depth, $depth);
  int a_start = $a_batch(batch), b_start = $b_batch(batch);
  int c_start = $c_batch(batch) + part * $result_count;
  int across = THREAD % $threads_across, down = THREAD / $threads_across % $threads_down;
  int slice = $slices > 1 ? THREAD / ($threads_across * $threads_down) : 0;

  ivec4 places[$a_loads];
  UNROLL for (int j = 0; j < $a_loads; ++j) {
    places[j] = $locate(a_start, min(first_row + (THREAD + j * $threads) / $depth_quads, $rows - 1));
  }
  vec4 sums[$thread_rows * $thread_quads], next_a[$a_loads], next_b[$b_loads];
  UNROLL for (int j = 0; j < $thread_rows * $thread_quads; ++j) sums[j] = vec4(0.0f);

  int k = begin;
  $fetch
  while (k < end) {
    UNROLL for (int j = 0; j < $a_loads; ++j) {
      int slot = THREAD + j * $threads;
      if ($a_is_even != 0 || slot < $tile_rows * $depth_quads) tile[slot + slot / $depth_quads] = next_a[j];
    }
    UNROLL for (int j = 0; j < $b_loads; ++j) tile[$a_quads + THREAD + j * $threads] = next_b[j];
    SYNC;
    k += $tile_depth;
    if (k < end) { $fetch }
    UNROLL for (int q = 0; q < $slice_quads; ++q) {
      int quad = slice * $slice_quads + q;
      vec4 b[4 * $thread_quads];
      UNROLL for (int j = 0; j < 4 * $thread_quads; ++j) {
        b[j] = tile[$a_quads + (4 * quad + j % 4) * $column_quads + j / 4 * $threads_across + across];
      }
      UNROLL for (int r = 0; r < $thread_rows; ++r) {
        vec4 a = tile[(r * $threads_down + down) * ($depth_quads + 1) + quad];
        UNROLL for (int c = 0; c < $thread_quads; ++c) {
          int j = r * $thread_quads + c;
          sums[j] = sums[j] + b[4 * c] * a.x + b[4 * c + 1] * a.y + b[4 * c + 2] * a.z + b[4 * c + 3] * a.w;
        }
      }
    }
    SYNC;
  }
  $ending)";

constexpr std::string_view fetch_text = R"(
  UNROLL for (int j = 0; j < $a_loads; ++j) {
    next_a[j] = $load_a(places[j], k + THREAD % $depth_quads * 4, end);
  }
  UNROLL for (int j = 0; j < $b_loads; ++j) {
    int slot = THREAD + j * $threads;
    next_b[j] = $load_b(b_start, k + slot / $column_quads, first_column + slot % $column_quads * 4, end);
  })";

// All loads of the spliced work come before the first store, so that they are in flight together.
constexpr std::string_view direct_ending = R"(
  $R results[$thread_rows * $thread_quads];
  UNROLL for (int pass = 0; pass < 2; ++pass) {
    UNROLL for (int j = 0; j < $thread_rows * $thread_quads; ++j) {
      int row = first_row + j / $thread_quads * $threads_down + down;
      int column = first_column + (j % $thread_quads * $threads_across + across) * 4;
      if (pass == 0) results[j] = $finish_quad(c_start, row, column, sums[j]);
      else $store_quad(c_start, row, column, results[j]);
    }
  })";

constexpr std::string_view sliced_ending = R"(
  UNROLL for (int j = 0; j < $thread_rows * $thread_quads; ++j) {
    int row = slice * $tile_rows + j / $thread_quads * $threads_down + down;
    tile[row * $column_quads + j % $thread_quads * $threads_across + across] = sums[j];
  }
  SYNC;
  for (int slot = THREAD; slot < $tile_rows * $column_quads; slot += $threads) {
    vec4 sum = tile[slot];
    UNROLL for (int s = 1; s < $slices; ++s) sum = sum + tile[s * $tile_rows * $column_quads + slot];
    int row = first_row + slot / $column_quads, column = first_column + slot % $column_quads * 4;
    $store_quad(c_start, row, column, $finish_quad(c_start, row, column, sum));
  })";

// 4 if the elements of each row lie side by side in whole quads.
int row_width(const Matrices& matrices, int64_t columns) {
  const bool in_quads = std::all_of(matrices.batch_strides.begin(), matrices.batch_strides.end(),
                                    [](int64_t stride) { return stride % 4 == 0; });
  return in_quads && matrices.column_stride == 1 ? width_for(columns, matrices.row_stride) : 1;
}

// A call that gives a quad, as one call if the width is 4 and as four if not.
std::string quad_text(std::string_view type, int width, std::string_view call) {
  return width == 4 ? substitute(call, {{"place", 0}}) : lanes_text(type, call);
}

// `locate` gives what `load_a` needs to know of a row: where it starts and, under a window, the
// coordinates of its first tap. Loads beyond the matrices give zeros.
Names define_a(Kernel& kernel, const Product& product, const ExpressionRef& a) {
  const int width = row_width(product.a, product.channels());
  Names names{{"T", type_name(DType::float32, width)},
              {"a", kernel.reader(a, width)},
              {"row_stride", kernel.uniform(product.a.row_stride)}};
  std::string locate, load;
  if (product.window) {
    names = names + window_names(kernel, *product.window, false);
    locate = kernel.define(R"(ivec4 $self(int start, int pixel) {
      $find_corner
      return ivec4(start + (((pixel * $depth + z) * $height + y) * $width + x) * $row_stride, z, y, x);
    })",
                           names);
    load = kernel.define(R"($T $self(ivec4 place, int tap, int end) {
      bool real = tap < end;
      int channel = peel(tap, $channels), z = place.y, y = place.z, x = place.w;
      $find_tap
      int at = place.x + ((dz * $height + dy) * $width + dx) * $row_stride + channel;
      return real && $tap_is_inside ? $a(at) : $T(0.0f);
    })",
                         names + Names{{"channels", kernel.extent(product.channels())}});
  } else {
    locate = kernel.define(
        "ivec4 $self(int start, int row) { return ivec4(start + row * $row_stride); }", names);
    load = kernel.define(
        "$T $self(ivec4 place, int k, int end) { return k < end ? $a(place.x + k * $stride) : "
        "$T(0.0f); }",
        names + Names{{"stride", width == 4 ? "1" : kernel.uniform(product.a.column_stride)}});
  }
  return {{"locate", locate},
          {"load_a",
           kernel.define("vec4 $self(ivec4 place, int k, int end) { return $quad; }",
                         {{"quad", quad_text("vec4", width, load + "(place, k + $place, end)")}})}};
}

std::string define_b(Kernel& kernel, const Product& product, const ExpressionRef& b,
                     const Names& sizes) {
  const int width = row_width(product.b, product.columns);
  const std::string load = kernel.define(
      R"($T $self(int start, int k, int column, int end) {
        return k < end && column < $columns ? $b(start + k * $row_stride + column * $stride) : $T(0.0f);
      })",
      sizes + Names{{"T", type_name(DType::float32, width)},
                    {"b", kernel.reader(b, width)},
                    {"row_stride", kernel.uniform(product.b.row_stride)},
                    {"stride", width == 4 ? "1" : kernel.uniform(product.b.column_stride)}});
  return kernel.define(
      "vec4 $self(int start, int k, int column, int end) { return $quad; }",
      {{"quad", quad_text("vec4", width, load + "(start, k, column + $place, end)")}});
}

// What lies beyond the result is finished as if it were at the edge, and is not stored.
Names define_c(Kernel& kernel, const Product& product, const Sink& sink, const Names& sizes) {
  const int width = row_width(product.c, product.columns);
  const Names names = sizes + Names{{"R", type_name(sink.dtype, 4)},
                                    {"finish", sink.finish},
                                    {"store", sink.store},
                                    {"row_stride", kernel.uniform(product.c.row_stride)}};
  if (width == 4) {
    return {{"finish_quad", kernel.define(R"($R $self(int start, int row, int column, vec4 sum) {
              return $finish(start + min(row, $rows - 1) * $row_stride + min(column, $columns - 4), sum);
            })",
                                          names)},
            {"store_quad", kernel.define(R"(void $self(int start, int row, int column, $R value) {
              if (row < $rows && column < $columns) $store(start + row * $row_stride + column, value);
            })",
                                         names)},
            {"R", type_name(sink.dtype, 4)}};
  }
  // One at a time, in a loop that keeps the code short.
  return {
      {"finish_quad",
       kernel.define("vec4 $self(int start, int row, int column, vec4 sum) { return sum; }", {})},
      {"store_quad", kernel.define(R"(void $self(int start, int row, int column, vec4 sum) {
            for (int j = column; row < $rows && j < min(column + 4, $columns); ++j) {
              int i = start + row * $row_stride + j;
              $store(i, $finish(i, sum.x));
              sum = vec4(sum.y, sum.z, sum.w, 0.0f);
            }
          })",
                                   names)},
      {"R", "vec4"}};
}

Names tile_names(const Tile& tile) {
  const int threads = tile.threads(), depth_quads = tile.depth / 4,
            a_slots = tile.rows * depth_quads;
  return {{"tile_rows", tile.rows},
          {"tile_columns", tile.columns},
          {"tile_depth", tile.depth},
          {"depth_quads", depth_quads},
          {"column_quads", tile.columns / 4},
          {"slices", tile.slices},
          {"slice_quads", depth_quads / tile.slices},
          {"thread_rows", tile.thread_rows},
          {"thread_quads", tile.thread_columns / 4},
          {"threads", threads},
          {"threads_down", tile.rows / tile.thread_rows},
          {"threads_across", tile.columns / tile.thread_columns},
          {"a_quads", tile.a_quads()},
          {"a_loads", divide_up(a_slots, threads)},
          {"a_is_even", a_slots % threads == 0},
          {"b_loads", depth_quads * tile.columns / threads}};
}

ExpressionRef add_parts(Planner& planner, const ExpressionRef& partial, int64_t parts) {
  planner.stored_as(partial, DType::float32);
  const int64_t count = partial->count / parts;
  return planner.make({.count = count,
                       .operands = {partial},
                       .width = width_for(count),
                       .heavy = true,
                       .element = [=](Kernel& kernel, int width) {
                         return kernel.define(R"($T $self(int i) {
                           $T sum = $partial(i);
                           for (int part = 1; part < $parts; ++part) sum = sum + $partial(i + part * $count);
                           return sum;
                         })",
                                              {{"T", type_name(DType::float32, width)},
                                               {"partial", kernel.reader(partial, width)},
                                               {"parts", kernel.uniform(parts)},
                                               {"count", kernel.uniform(count)}});
                       }});
}

}  // namespace

ExpressionRef tiled_product(Planner& planner, const Product& product, const ExpressionRef& a,
                            const ExpressionRef& b) {
  const Tiling tiling = choose_tiling(product, planner.traits());
  const auto main = [=](Kernel& kernel, const Sink& sink) {
    const Tile& tile = *tiling.tile;
    const int64_t row_tiles = divide_up(product.rows, tile.rows);
    const int64_t column_tiles = divide_up(product.columns, tile.columns);
    const auto batch_start = [&](const Matrices& matrices) {
      return kernel.index_function({product.batch, matrices.batch_strides});
    };
    Names names = tile_names(tile) + Names{{"rows", kernel.uniform(product.rows)},
                                           {"depth", kernel.uniform(product.depth)},
                                           {"columns", kernel.uniform(product.columns)},
                                           {"part_depth", kernel.uniform(tiling.part_depth)},
                                           {"result_count", kernel.uniform(product.result_count())},
                                           {"row_tiles", kernel.extent(row_tiles)},
                                           {"column_tiles", kernel.extent(column_tiles)},
                                           {"batches", kernel.extent(product.batch.count())},
                                           {"a_batch", batch_start(product.a)},
                                           {"b_batch", batch_start(product.b)},
                                           {"c_batch", batch_start(product.c)}};
    names.emplace_back("load_b", define_b(kernel, product, b, names));
    names = names + define_a(kernel, product, a);
    names = names + define_c(kernel, product, sink, names);
    kernel.share("vec4", "tile", tile.shared_quads());
    const Names pieces{{"fetch", fetch_text},
                       {"ending", tile.slices > 1 ? sliced_ending : direct_ending}};
    kernel.set_main(substitute(product_text, pieces), names, tile.threads(),
                    row_tiles * column_tiles * product.batch.count() * tiling.parts);
  };
  ExpressionRef result = planner.make({.count = product.result_count() * tiling.parts,
                                       .operands = {planner.often(a), planner.often(b)},
                                       .width = row_width(product.c, product.columns),
                                       .heavy = true,
                                       .main = main},
                                      product.flops());
  return tiling.parts == 1 ? result : add_parts(planner, result, tiling.parts);
}

}  // namespace forerun::gpu
