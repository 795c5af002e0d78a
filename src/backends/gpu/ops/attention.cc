// Lowers attention: as one kernel where a head fits in shared memory, and as three steps elsewhere.
#include <array>
#include <utility>

#include "backends/gpu/lowering.h"
#include "backends/gpu/ops/reduction.h"
#include "backends/gpu/ops/tiled_product.h"
#include "graph/ops/products.h"

namespace forerun::gpu {
namespace {

// A group of 128 threads takes 16 * $share queries of one head through the keys, 64 at a time, and
// rescales its sums whenever a row's peak grows. The scores never leave shared memory.
//
// Eight threads share each query: each has two quads of the keys, and every eighth quad of the
// result. Rows in shared memory are padded by a quad, and keys are stored by their place in a quad
// first, so that those threads read different banks.
constexpr std::string_view attention_text = R"(
  int image = GROUP, first_query = peel(image, $query_tiles) * 16 * $share;
  int member = peel(image, $heads_per_key), key_head = peel(image, $key_heads_extent);
  int head = key_head * $group_size + member, across = THREAD % 8, down = THREAD / 8;
  for (int slot = THREAD; slot < 16 * $share * $depth_quads; slot += 128) {
    int row = (image * $queries + min(first_query + slot / $depth_quads, $queries - 1)) * $heads + head;
    query_tile[slot + slot / $depth_quads] = $query((row * $depth_quads + slot % $depth_quads) * 4) * $scale;
  }
  float peak[$share], total[$share];
  vec4 sums[$share * $own_quads];
  UNROLL for (int r = 0; r < $share; ++r) { peak[r] = -3.4028235e38f; total[r] = 0.0f; }
  UNROLL for (int j = 0; j < $share * $own_quads; ++j) sums[j] = vec4(0.0f);

  for (int first_key = 0; first_key < $keys; first_key += 64) {
    UNROLL for (int j = 0; j < $depth_quads * 64; j += 128) {
      int key = (j + THREAD) / $depth_quads, quad = (j + THREAD) % $depth_quads;
      int row = (image * $keys + min(first_key + key, $keys - 1)) * $key_heads + key_head;
      if (key < 64) key_tile[(key % 4 * 16 + key / 4) * ($depth_quads + 1) + quad] = $key((row * $depth_quads + quad) * 4);
    }
    UNROLL for (int j = 0; j < $width_quads * 64; j += 128) {
      int key = (j + THREAD) / $width_quads, quad = (j + THREAD) % $width_quads;
      int row = (image * $keys + first_key + key) * $key_heads + key_head;
      if (key < 64) value_tile[j + THREAD] = first_key + key < $keys ? $value((row * $width_quads + quad) * 4) : vec4(0.0f);
    }
    SYNC;

    float scores[$share * 8];
    UNROLL for (int j = 0; j < $share * 8; ++j) scores[j] = 0.0f;
    UNROLL for (int quad = 0; quad < $depth_quads; ++quad) {
      UNROLL for (int j = 0; j < $share * 8; ++j) {
        vec4 a = query_tile[(j / 8 * 16 + down) * ($depth_quads + 1) + quad];
        vec4 b = key_tile[(j % 4 * 16 + j % 8 / 4 * 8 + across) * ($depth_quads + 1) + quad];
        scores[j] = scores[j] + a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
      }
    }
    UNROLL for (int r = 0; r < $share; ++r) {
      int row = (image * $heads + head) * $queries + min(first_query + r * 16 + down, $queries - 1);
      float highest = peak[r];
      UNROLL for (int j = 0; j < 8; ++j) {
        int key = first_key + (j / 4 * 8 + across) * 4 + j % 4;
        float term = key < $keys ? $mask(row * $keys + key) : -INFINITE;
        scores[r * 8 + j] = key >= $keys || $replaces ? term : scores[r * 8 + j] + term;
        highest = max(highest, scores[r * 8 + j]);
      }
      partial[r * 128 + THREAD] = highest;
    }
    SYNC;

    UNROLL for (int r = 0; r < $share; ++r) {
      float highest = peak[r];
      UNROLL for (int j = 0; j < 8; ++j) highest = max(highest, partial[r * 128 + down * 8 + j]);
      float shrink = c_exp(peak[r] - highest);
      peak[r] = highest;
      total[r] *= shrink;
      UNROLL for (int j = 0; j < $own_quads; ++j) sums[r * $own_quads + j] = sums[r * $own_quads + j] * shrink;
      UNROLL for (int j = r * 8; j < r * 8 + 8; j += 4) {
        vec4 p = vec4(c_exp(scores[j] - highest), c_exp(scores[j + 1] - highest),
                      c_exp(scores[j + 2] - highest), c_exp(scores[j + 3] - highest));
        total[r] += p.x + p.y + p.z + p.w;
        weight_tile[(r * 16 + down) * 17 + j % 8 * 2 + across] = p;
      }
    }
    SYNC;

    UNROLL for (int quad = 0; quad < 16; ++quad) {
      UNROLL for (int j = 0; j < $share * $own_quads; ++j) {
        vec4 p = weight_tile[(j / $own_quads * 16 + down) * 17 + quad];
        int at = quad * 4 * $width_quads + min(j % $own_quads * 8 + across, $width_quads - 1);
        sums[j] = sums[j] + value_tile[at] * p.x + value_tile[at + $width_quads] * p.y +
                  value_tile[at + 2 * $width_quads] * p.z + value_tile[at + 3 * $width_quads] * p.w;
      }
    }
    SYNC;
  }

  UNROLL for (int r = 0; r < $share; ++r) partial[r * 128 + THREAD] = total[r];
  SYNC;
  UNROLL for (int j = 0; j < $share * $own_quads; ++j) {
    float whole = 0.0f;
    UNROLL for (int k = 0; k < 8; ++k) whole += partial[j / $own_quads * 128 + down * 8 + k];
    int query = first_query + j / $own_quads * 16 + down, quad = j % $own_quads * 8 + across;
    int i = (((image * $queries + query) * $heads + head) * $width_quads + quad) * 4;
    if (query < $queries && quad < $width_quads) $store(i, $finish(i, sums[j] * (1.0f / whole)));
  })";

struct AttentionSizes {
  AttentionSizes(const Shape& query, const Shape& value)
      : images(query[0]),
        queries(query[1]),
        heads(query[2]),
        depth(query[3]),
        keys(value[1]),
        key_heads(value[2]),
        width(value[3]) {}

  Shape scores() const { return {images, heads, queries, keys}; }
  int64_t groups(int share) const { return images * heads * divide_up(queries, 16 * share); }

  int64_t images, queries, heads, depth, keys, key_heads, width;
};

struct SharedArray {
  std::string_view name;
  int64_t quads;
};

std::array<SharedArray, 4> tiles_for(const AttentionSizes& sizes, int64_t share) {
  return {{{"query_tile", 16 * share * (sizes.depth / 4 + 1)},
           {"key_tile", 64 * (sizes.depth / 4 + 1)},
           {"value_tile", 16 * sizes.width},
           {"weight_tile", 16 * share * 17}}};
}

// The queries for each thread: the most that fit and leave no core idle. 0 if none fit.
int choose_share(const AttentionSizes& sizes, const Traits& traits) {
  if (width_for(sizes.depth, sizes.width) != 4) return 0;
  for (const int share : {4, 2, 1}) {
    int64_t quads = 32 * share;
    for (const SharedArray& tile : tiles_for(sizes, share)) quads += tile.quads;
    const int64_t iterations =
        divide_up(sizes.keys, 64) * share * (4 * sizes.depth + sizes.width + 100);
    const bool fits = 16 * quads <= traits.shared_bytes && iterations < traits.most_iterations;
    if (fits && (share == 1 || sizes.groups(share) >= 2 * traits.cores)) return share;
  }
  return 0;
}

// The condition on which a term of the mask takes the place of its score.
std::string replaces(const op::Attention& op, std::string_view term) {
  return op.selects ? fmt::format("{} <= {}", term, float_text(op::Attention::replacing)) : "false";
}

ExpressionRef attend_at_once(const Lowering& node, const AttentionSizes& sizes, int share,
                             const op::Attention& op, const ExpressionRef& mask) {
  Planner& planner = node.planner;
  const Expressions operands{planner.often(node.input(0)), planner.often(node.input(1)),
                             planner.often(node.input(2)), planner.once(mask)};
  const auto main = [=](Kernel& kernel, const Sink& sink) {
    for (const auto& [name, quads] : tiles_for(sizes, share)) kernel.share("vec4", name, quads);
    kernel.share("float", "partial", 128 * share);
    kernel.set_main(attention_text,
                    {{"share", share},
                     {"depth_quads", sizes.depth / 4},
                     {"width_quads", sizes.width / 4},
                     {"own_quads", divide_up(sizes.width, 32)},
                     {"scale", float_text(op.scale)},
                     {"replaces", replaces(op, "term")},
                     {"query_tiles", kernel.extent(divide_up(sizes.queries, 16 * share))},
                     {"heads_per_key", kernel.extent(sizes.heads / sizes.key_heads)},
                     {"group_size", kernel.uniform(sizes.heads / sizes.key_heads)},
                     {"key_heads_extent", kernel.extent(sizes.key_heads)},
                     {"key_heads", kernel.uniform(sizes.key_heads)},
                     {"heads", kernel.uniform(sizes.heads)},
                     {"queries", kernel.uniform(sizes.queries)},
                     {"keys", kernel.uniform(sizes.keys)},
                     {"query", kernel.reader(operands[0], 4)},
                     {"key", kernel.reader(operands[1], 4)},
                     {"value", kernel.reader(operands[2], 4)},
                     {"mask", kernel.reader(operands[3])},
                     {"finish", sink.finish},
                     {"store", sink.store}},
                    128, sizes.groups(share));
  };
  return planner.make({.count = node.output_shape().count(),
                       .operands = operands,
                       .width = 4,
                       .heavy = true,
                       .main = main},
                      2 * static_cast<double>(mask->count * (sizes.depth + sizes.width)));
}

// Two products whose strides pick the heads out, with a softmax between them.
ExpressionRef attend_in_steps(const Lowering& node, const AttentionSizes& sizes,
                              const op::Attention& op, const ExpressionRef& mask) {
  Planner& planner = node.planner;
  const int64_t queries = sizes.queries, keys = sizes.keys, group = sizes.heads / sizes.key_heads;
  const Shape batch{sizes.images, sizes.key_heads, group};
  const auto by_head = [&](int64_t size) {
    return Matrices{sizes.heads * size, 1, {queries * sizes.heads * size, group * size, size}};
  };
  const auto by_key_head = [&](int64_t size) {
    return Matrices{sizes.key_heads * size, 1, {keys * sizes.key_heads * size, size, 0}};
  };
  Matrices transposed_keys = by_key_head(sizes.depth);
  std::swap(transposed_keys.row_stride, transposed_keys.column_stride);
  const Matrices dense = Matrices::dense(batch, batch, queries, keys);

  ExpressionRef scores = tiled_product(
      planner, {batch, queries, sizes.depth, keys, by_head(sizes.depth), transposed_keys, dense},
      node.input(0), node.input(1));
  scores = planner.formula(
      DType::float32, {scores, mask},
      fmt::format("return {} ? a1 : a0 * {} + a1;", replaces(op, "a1"), float_text(op.scale)));
  return tiled_product(
      planner,
      {batch, queries, keys, sizes.width, dense, by_key_head(sizes.width), by_head(sizes.width)},
      softmax(planner, scores, keys, 1), node.input(2));
}

bool supports(const op::Attention& /*op*/, const BoundNode& node) {
  return node.input_shape(1)[1] <= longest_row(node.traits);
}

ExpressionRef lower(const op::Attention& op, const Lowering& node) {
  const AttentionSizes sizes(node.input_shape(0), node.input_shape(2));
  const ExpressionRef mask =
      node.has_input(3) ? node.planner.broadcast(node.input(3), node.input_shape(3), sizes.scores())
                        : Planner::number(DType::float32, sizes.scores().count(), 0);
  const int share = choose_share(sizes, node.traits);
  return share > 0 ? attend_at_once(node, sizes, share, op, mask)
                   : attend_in_steps(node, sizes, op, mask);
}

}  // namespace

LoweringTable attention_lowerings() {
  static constexpr LoweringRow rows[] = {row<op::Attention, lower, supports>};
  return rows;
}

}  // namespace forerun::gpu
