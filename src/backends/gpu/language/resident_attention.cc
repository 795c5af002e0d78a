#include "backends/gpu/language/resident_attention.h"

#include <cmath>

#include "backends/gpu/lowering.h"
#include "graph/ops/checks.h"
#include "graph/ops/products.h"

namespace forerun::gpu {
namespace {

using A = op::CachedAttention;
using R = ResidentAttention;

// A thread writes one quad of a new record. Wrong lengths and positions are kept in bounds here,
// and are reported by the host.
constexpr std::string_view record_text = R"(
  int item = GROUP * $threads + THREAD, at = peel(item, $head_quads) * 4;
  int key_head = peel(item, $key_heads_extent), step = peel(item, $fresh_extent);
  if (item < $batch) {
    int row = (item * $fresh + step) * $key_heads + key_head, slot = $earlier(item) + step;
    vec4 quad = at < $depth ? $key(row * $depth, at, item, step) : $value(row * $width + at - $depth);
    at += key_head * ($depth + $width);
    $to_ledger((item * $fresh + step) * $ledger_width + $first_column + at, quad);
    if (slot < $capacity) $to_cache((slot * $batch + item) * $record + at, quad);
  })";

// A group takes one head of one query. Each thread scores a key, and then the threads form slices
// that each sum a share of the values, under a running peak of their own.
constexpr std::string_view attend_text = R"(
  int item = GROUP, member = peel(item, $heads_per_key), key_head = peel(item, $key_heads_extent);
  int query = peel(item, $queries_extent), head = key_head * $group_size + member;
  int earlier = $earlier(item), columns = $count($mask_columns);
  int end = min(earlier + $fresh, $count($most_keys));
  if ($causal != 0) end = min(end, earlier + query + 1);
  int in_cache = item * $record + key_head * ($depth + $width);
  int in_ledger = (item * $fresh - earlier) * $ledger_width + $first_column + key_head * ($depth + $width);
  int in_mask = $mask_row((item * $heads + head) * $queries + query);
  if (THREAD * 4 < $depth) own[THREAD] = $query(GROUP * $depth, THREAD * 4, item, query) * $scale;
  SYNC;

  int slice = THREAD / $width_quads, at = THREAD % $width_quads * 4;
  float peak = -3.4028235e38f, total = 0.0f;
  vec4 sum = vec4(0.0f);
  for (int first = $window > 0 ? max(0, earlier + query + 1 - $window) : 0; first < end; first += $threads) {
    int key = min(first + THREAD, end - 1);
    vec4 dots = vec4(0.0f);
    if (key < earlier) {
      UNROLL_SOME for (int k = 0; k < $depth; k += 4) dots = dots + own[k / 4] * $cache(key * $step_stride + in_cache + k);
    } else {
      UNROLL_SOME for (int k = 0; k < $depth; k += 4) dots = dots + own[k / 4] * $ledger(key * $ledger_width + in_ledger + k);
    }
    float score = dots.x + dots.y + dots.z + dots.w, term = $mask(in_mask + min(key, columns - 1));
    score = $capped;
    scores[THREAD] = first + THREAD >= end ? -INFINITE : $replaces ? term : score + term;
    SYNC;
    if (slice < $slices) {
      float highest = peak;
      UNROLL_SOME for (int j = slice; j < $threads; j += $slices) highest = max(highest, scores[j]);
      float shrink = c_exp(peak - highest);
      peak = highest;
      total *= shrink;
      sum = sum * shrink;
      vec4 values[$share];
      UNROLL for (int j = 0; j < $share; ++j) {
        key = min(first + slice + j * $slices, end - 1);
        values[j] = key < earlier ? $cache(key * $step_stride + in_cache + $depth + at)
                                  : $ledger(key * $ledger_width + in_ledger + $depth + at);
      }
      UNROLL for (int j = 0; j < $share; ++j) {
        float weight = slice + j * $slices < $threads ? c_exp(scores[min(slice + j * $slices, $threads - 1)] - peak) : 0.0f;
        total += weight;
        sum = sum + values[j] * weight;
      }
    }
    SYNC;
  }

  scores[THREAD] = peak;
  totals[THREAD] = total;
  sums[THREAD] = sum;
  SYNC;
  if (THREAD < $width_quads) {
    float sink = $sinks(head);
    peak = sink;
    UNROLL_SOME for (int j = 0; j < $slices; ++j) peak = max(peak, scores[j * $width_quads]);
    total = c_exp(sink - peak);
    sum = vec4(0.0f);
    UNROLL_SOME for (int j = 0; j < $slices; ++j) {
      float weight = c_exp(scores[j * $width_quads] - peak);
      total += totals[j * $width_quads] * weight;
      sum = sum + sums[j * $width_quads + THREAD] * weight;
    }
    int i = GROUP * $width + at;
    $store(i, $finish(i, sum * (total == 0.0f && $blind_gives_zero != 0 ? 0.0f : 1.0f / total)));
  })";

// What the two kernels of a node share.
class CacheKernels {
 public:
  CacheKernels(const R& op, const Lowering& node)
      : op_(op),
        queries_(node.input_shape(A::query)),
        values_(node.input_shape(A::value)),
        threads_(node.planner.threads()) {
    Planner& planner = node.planner;
    // Tables of angles and masks would suffer from float16.
    for (const int index :
         std::initializer_list<int>{R::counts, A::mask, A::sinks, A::cosines, A::sines}) {
      if (const ExpressionRef x = node.input(index))
        in_[index] = Planner::contents(planner.stored_as(x, x->dtype), x->dtype);
    }
    for (const int index : {A::query, A::key, A::value, A::positions}) {
      if (node.has_input(index)) in_[index] = planner.often(node.input(index));
    }
    if (!in_[A::sinks]) in_[A::sinks] = Planner::number(DType::float32, queries_[2], -INFINITY);
    if (in_[A::mask]) mask_ = node.input_shape(A::mask);
    if (!in_[A::mask]) in_[A::mask] = Planner::number(DType::float32, 1, 0);
    if (in_[A::cosines]) table_ = node.input_shape(A::cosines);
    if (in_[A::positions]) positions_ = node.input_shape(A::positions);
    const int64_t count = values_[0] * values_[1] * op.ledger_width;
    ledger = Planner::contents(node.has_input(R::ledger)
                                   ? planner.stored_as(node.input(R::ledger), DType::float32)
                                   : planner.allocate(DType::float32, count),
                               DType::float32);
  }

  void write_records(Planner& planner) const {
    Kernel kernel = planner.start_kernel();
    const Names names = common_names(kernel);
    const int64_t head_quads = (queries_[3] + values_[3]) / 4;
    const auto writer = [&](const BufferRef& to) {
      return kernel.writer(to, IndexMap::identity(to->count), 4);
    };
    kernel.set_main(
        record_text,
        names + Names{{"head_quads", kernel.extent(head_quads)},
                      {"fresh_extent", kernel.extent(values_[1])},
                      {"capacity", kernel.uniform(op_.cache->count / values_[0] / op_.record)},
                      {"key", define_turned(kernel, A::key, names)},
                      {"value", kernel.reader(in_[A::value], 4)},
                      {"to_ledger", writer(ledger->buffer)},
                      {"to_cache", writer(op_.cache)}},
        threads_, divide_up(values_.count(0, 3) * head_quads, threads_));
    planner.add_step(std::move(kernel), 0);
  }

  void attend(Kernel& kernel, const Sink& sink) const {
    const A& a = op_.attention;
    const Names names = common_names(kernel);
    const int64_t slices = threads_ / (values_[3] / 4);
    const Shape rows{queries_[0], queries_[2], queries_[1]};
    const Strides mask_strides =
        broadcast_strides(mask_.slice(0, 3), row_major_strides(mask_).slice(0, 3), rows);
    const float scale = a.scale != 0 ? a.scale : 1 / std::sqrt(static_cast<float>(queries_[3]));
    kernel.share("vec4", "own", queries_[3] / 4);
    kernel.share("vec4", "sums", threads_);
    kernel.share("float", "scores", threads_);
    kernel.share("float", "totals", threads_);
    kernel.set_main(
        attend_text,
        names + Names{{"width_quads", values_[3] / 4},
                      {"slices", slices},
                      {"share", divide_up(threads_, slices)},
                      {"scale", float_text(scale)},
                      {"capped", a.softcap > 0 ? fmt::format("{0} * c_tanh(score / {0})",
                                                             float_text(a.softcap))
                                               : "score"},
                      {"replaces",
                       a.selects ? "term <= " + float_text(op::Attention::replacing) : "false"},
                      {"causal", a.causal},
                      {"blind_gives_zero", a.blind_gives_zero},
                      {"most_keys", int{R::most_keys}},
                      {"mask_columns", int{R::mask_columns}},
                      {"window", kernel.uniform(std::min<int64_t>(a.window, INT32_MAX))},
                      {"heads_per_key", kernel.extent(queries_[2] / values_[2])},
                      {"group_size", kernel.uniform(queries_[2] / values_[2])},
                      {"heads", kernel.uniform(queries_[2])},
                      {"queries_extent", kernel.extent(queries_[1])},
                      {"queries", kernel.uniform(queries_[1])},
                      {"step_stride", kernel.uniform(values_[0] * op_.record)},
                      {"query", define_turned(kernel, A::query, names)},
                      {"cache", kernel.reader(Planner::contents(op_.cache, DType::float32), 4)},
                      {"ledger", kernel.reader(ledger, 4)},
                      {"mask_row", kernel.index_function({rows, mask_strides})},
                      {"mask", kernel.reader(in_[A::mask])},
                      {"sinks", kernel.reader(in_[A::sinks])},
                      {"finish", sink.finish},
                      {"store", sink.store}},
        threads_, queries_.count(0, 3));
  }

  ExpressionRef ledger;

 private:
  Names common_names(Kernel& kernel) const {
    Names names{{"depth", queries_[3]},
                {"width", values_[3]},
                {"batch", kernel.uniform(values_[0])},
                {"fresh", kernel.uniform(values_[1])},
                {"key_heads", kernel.uniform(values_[2])},
                {"key_heads_extent", kernel.extent(values_[2])},
                {"record", kernel.uniform(op_.record)},
                {"first_column", kernel.uniform(op_.first_column)},
                {"ledger_width", kernel.uniform(op_.ledger_width)}};
    names.emplace_back(
        "count", kernel.define("int $self(int which) { return $counts($row + which); }",
                               {{"counts", kernel.reader(in_[R::counts])},
                                {"row", kernel.uniform(op_.layer * (R::lengths + values_[0]))}}));
    // The steps that an item has in the cache.
    names.emplace_back("earlier", kernel.define(R"(int $self(int item) {
      int past = $count($past_steps);
      return $has_lengths != 0 ? min(max($count($lengths + item), $fresh) - $fresh, past) : past;
    })",
                                                names + Names{{"past_steps", int{R::past_steps}},
                                                              {"lengths", int{R::lengths}},
                                                              {"has_lengths", op_.has_lengths}}));
    return names;
  }

  // vec4 (int start, int at, int item, int step): a quad of the head that begins at `start`.
  std::string define_turned(Kernel& kernel, A::Operand operand, const Names& names) const {
    constexpr std::string_view head = "vec4 $self(int start, int at, int item, int step)";
    if (!in_[A::cosines]) {
      return kernel.define(fmt::format("{} {{ return $x(start + at); }}", head),
                           {{"x", kernel.reader(in_[operand], 4)}});
    }
    const std::string one = kernel.define(R"(float $self(int start, int at, int row) {
      if (at >= 2 * $pairs) return $x(start + at);
      bool leads = $interleaved != 0 ? at % 2 == 0 : at < $pairs;
      int apart = $interleaved != 0 ? 1 : $pairs, first = leads ? at : at - apart;
      int angle = row * $pairs + ($interleaved != 0 ? first / 2 : first);
      float a = $x(start + first), b = $x(start + first + apart), c = $cosines(angle), s = $sines(angle);
      return leads ? c * a - s * b : s * a + c * b;
    })",
                                          {{"pairs", table_[1]},
                                           {"interleaved", op_.attention.interleaved},
                                           {"x", kernel.reader(in_[operand])},
                                           {"cosines", kernel.reader(in_[A::cosines])},
                                           {"sines", kernel.reader(in_[A::sines])}});
    std::string position = substitute("$earlier(item) + step", names);
    if (in_[A::positions]) {  // One column holds the position of the first step.
      const Shape steps = queries_.slice(0, 2);
      position = fmt::format(
          "{}({}(item * {} + step)){}", kernel.reader(in_[A::positions]),
          kernel.index_function(
              {steps, broadcast_strides(positions_, row_major_strides(positions_), steps)}),
          kernel.uniform(steps[1]), positions_[1] == 1 ? " + step" : "");
    }
    return kernel.define(
        fmt::format("{} {{ int row = min(max($position, 0), $last); return $quad; }}", head),
        {{"position", position},
         {"last", kernel.uniform(table_[0] - 1)},
         {"quad", lanes_text("vec4", one + "(start, at + $place, row)")}});
  }

  R op_;
  Shape queries_, values_, mask_{1, 1, 1, 1}, table_, positions_;
  int threads_;
  std::array<ExpressionRef, A::positions + 1> in_;
};

Expressions lower_resident(const Lowering& node) {
  const CacheKernels kernels(*node.node.op.as<R>(), node);
  kernels.write_records(node.planner);
  const ExpressionRef attended = node.planner.make(
      {.count = node.output_shape().count(),
       .width = 4,
       .heavy = true,
       .main = [kernels](Kernel& kernel, const Sink& sink) { kernels.attend(kernel, sink); }});
  return {node.planner.stored(attended), kernels.ledger};
}

}  // namespace

Types ResidentAttention::infer(const Operands& in) const {
  constexpr int64_t any = Shape::free;
  const Shape queries = op::expect_rank(in[A::query], 4, "the query");
  const int64_t columns = in[counts].extent(1), batch = columns == any ? any : columns - lengths;
  const int64_t steps = has_lengths || in.has(A::cosines) ? queries[1] : any;
  op::expect_shape(in[A::query], {batch, any, any, any}, "the query");
  const Shape keys = op::expect_shape(in[A::key], {queries[0], steps, any, queries[3]}, "the key");
  const Shape values =
      op::expect_shape(in[A::value], {keys[0], keys[1], keys[2], any}, "the value");
  const Shape records{values[0], values[1], ledger_width};
  op::expect_optional(in, ledger, DType::float32, records, "the keys of the layer before");
  op::expect_optional(in, A::sinks, DType::float32, {queries[2]}, "the vector of sinks");
  if (queries.is_static() && values.is_static()) {
    if (queries[2] % values[2] != 0)
      invalid("{} query heads cannot share {} key heads", queries[2], values[2]);
    if (record != values[2] * (queries[3] + values[3]))
      invalid("the keys {} do not fit their cache", keys);
    const auto expect_spread = [&](A::Operand operand, const Shape& over, std::string_view what) {
      if (!in.has(operand) || !in[operand].is_static()) return;
      if (broadcast_shapes(in[operand].shape->slice(0, over.rank()), over) != over)
        invalid("{} of shape {} does not fit queries of shape {}", what, *in[operand].shape,
                queries);
    };
    expect_spread(A::mask, {queries[0], queries[2], queries[1]}, "a mask");
    expect_spread(A::positions, queries.slice(0, 2), "a tensor of positions");
  }
  return {{DType::float32, Shape{queries[0], queries[1], queries[2], values[3]}},
          {DType::float32, records}};
}

LoweringTable cache_lowerings() {
  static constexpr LoweringRow rows[] = {
      {R::name, [](const BoundNode& /*node*/) { return true; }, lower_resident}};
  return rows;
}

}  // namespace forerun::gpu
