// Operators whose results are rows of differing lengths, given as sparse tensors: decoded texts
// and sets.
#include "import/common/ops/lookup.h"
#include "import/tensorflow/call.h"
#include "import/tensorflow/ops/beam_search.h"

namespace forerun::import::tensorflow {
namespace {

// The indices, values and shape of the sparse tensor whose rows hold the elements that are kept.
Values compact_rows(Value x, Value kept) {
  const Value places = nonzero(kept);
  const auto at_places = [&](Value all) { return apply(op::GatherNd{}, {all, places}); };
  const Value counts = apply(op::Accumulate{Reduction::sum, -1}, {as_int64(kept)});
  const Value longest = reduce(Reduction::max, reshape(counts, Ints{-1}), {0}, true);
  return {concat({slice(places, 1, 0, -1), unsqueeze(at_places(counts) - 1, {1})}, 1), at_places(x),
          concat({extents_of(x, 0, -1), maximum(longest, 0)}, 0)};
}

// Whether each element is the first of its row, or differs from the one before it.
Value starts_run(Value x) {
  const Value places = count_up(extent_of(x, -1));
  return equal(places, 0) | not_equal(x, gather(x, maximum(places - 1, 0), -1));
}

// (scores [time, batch, classes], lengths) Gives each step's best class, without the blanks, and
// then the negated sum of their scores.
Values decode_greedily(const Call& in) {
  const Value scores = transpose(refine(in[0], Ints(3, -1)), {1, 0, 2});
  const Value best = as_int64(apply(op::ArgReduce{true, -1}, {scores}));
  const Value is_step = less(count_up(extent_of(scores, 1)), unsqueeze(as_int64(in[1]), {1}));
  const Value blank = map(Function::modulo, in.builder().integers({in.integer("blank_index", -1)}),
                          extent_of(scores, 2));
  const Value kept = is_step & not_equal(best, blank);
  Values results = compact_rows(best, in.flag("merge_repeated") ? kept & starts_run(best) : kept);
  const Value top = select(is_step, reduce(Reduction::max, scores, {2}), 0);
  results.push_back(-reduce(Reduction::sum, top, {1}, true));
  return results;
}

// Gives the indices of all paths, then their values, then their shapes, then the chances.
Values decode_with_beam(const Call& in) {
  const int64_t paths = in.integer("top_paths");
  const Values found = in.builder().add(CtcBeamSearch{in.integer("beam_width"), paths},
                                        {cast(in[0], DType::float64), as_int64(in[1])});
  Values results(3 * paths);
  for (int64_t path = 0; path < paths; ++path) {
    const Value labels = pick(found[0], 0, path);
    const Value kept = greater_equal(labels, 0);
    const Values sparse =
        compact_rows(labels, in.flag("merge_repeated", true) ? kept & starts_run(labels) : kept);
    for (int64_t part = 0; part < 3; ++part) results[part * paths + path] = sparse[part];
  }
  results.push_back(cast(found[1], in[0].dtype()));
  return results;
}

// The sets lie along the last axis, and each that results is sorted.
Values combine_sets(const Call& in) {
  const std::string_view kind = in.one_of("set_operation", {"union", "intersection", "a-b", "b-a"});
  const Value both = concat({in[0], in[1]}, -1);
  const Value candidates = kind == "union" ? both : in[kind == "b-a" ? 1 : 0];
  const Value sorted =
      in.builder().add(op::TopK{.largest = false}, {candidates, extent_of(candidates, -1)})[0];
  if (kind == "union") return compact_rows(sorted, starts_run(sorted));
  const Value others = unsqueeze(in[kind == "b-a" ? 0 : 1], {-2});
  const Value shared = reduce(Reduction::max, equal(unsqueeze(sorted, {-1}), others), {-1});
  return compact_rows(sorted,
                      starts_run(sorted) & (kind == "intersection" ? shared : logical_not(shared)));
}

}  // namespace

Operators sequence_operators() {
  static constexpr Operator operators[] = {
      {"CTCBeamSearchDecoder", decode_with_beam},
      {"CTCGreedyDecoder", decode_greedily},
      {"DenseToDenseSetOperation", combine_sets},
  };
  return operators;
}

}  // namespace forerun::import::tensorflow
