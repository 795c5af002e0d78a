#include "graph/ops/cached_attention.h"

#include "graph/ops/checks.h"

namespace forerun::op {

Types CachedAttention::infer(const Operands& in) const {
  constexpr int64_t any = Shape::free;
  constexpr DType real = DType::float32;
  expect_dtype(in[query], real, "the query");
  const Shape queries = expect_rank(in[query], 4, "the query");
  if (in.has(key) != in.has(value) || in.has(past_key) != in.has(past_value) ||
      in.has(cosines) != in.has(sines) || !(in.has(key) || in.has(past_key))) {
    invalid("keys and values come in pairs, as do cosines and sines");
  }
  if ((window > 0 && !causal) || (evicts && (window <= 0 || !in.has(lengths)))) {
    invalid("a window needs causal attention, and a sliding cache needs a window and lengths");
  }

  Shape keys{queries[0], any, 0, queries[3]}, values{queries[0], any, 0, any};
  if (in.has(key)) {
    expect_dtype(in[key], real, "the key");
    expect_dtype(in[value], real, "the value");
    const bool as_queries = in.has(lengths) || in.has(cosines);
    const Shape k = expect_shape(
        in[key], {queries[0], as_queries ? queries[1] : any, any, queries[3]}, "the key");
    const Shape v = expect_shape(in[value], {k[0], k[1], k[2], any}, "the value");
    keys = {v[0], v[2], v[1], k[3]};
    values = {v[0], v[2], v[1], v[3]};
  }
  DType stored = real;
  if (in.has(past_key)) {
    stored = in[past_key].dtype;
    if (stored != real && !is_short_float(stored))
      unsupported("a cache of {} is not supported", stored);
    expect_dtype(in[past_value], stored, "the past value");
    // Files leave the depth of a cache open, so an empty one may have any.
    const bool is_empty = in.has(key) && in[past_key].shape && in[past_key].shape->rank() == 4 &&
                          in[past_key].extent(2) == 0;
    const int64_t items = in.has(beams) ? any : keys[0];
    const Shape k =
        expect_shape(in[past_key], {items, keys[1], any, is_empty ? any : keys[3]}, "the past key");
    const Shape v = expect_shape(in[past_value], {k[0], k[1], k[2], is_empty ? any : values[3]},
                                 "the past value");
    const int64_t steps = in.has(lengths) ? any : add_extents(v[2], keys[2]);
    keys = {keys[0], v[1], steps, is_empty ? keys[3] : k[3]};
    values = {keys[0], v[1], steps, is_empty ? values[3] : v[3]};
  } else if (in.has(lengths)) {
    keys[2] = values[2] = any;
  }
  if (keys[1] == 0 || (queries[2] != any && keys[1] != any && queries[2] % keys[1] != 0)) {
    invalid("{} query heads cannot share {} key heads", queries[2], keys[1]);
  }

  if (in.has(mask)) expect_dtype(in[mask], real, "the mask");
  for (const Operand indices : {beams, lengths, room, positions}) {
    if (in.has(indices)) expect_indices(in[indices]);
  }
  if (in.has(beams)) expect_shape(in[beams], {keys[0]}, "the vector of beams");
  if (in.has(lengths)) expect_shape(in[lengths], {keys[0]}, "the vector of lengths");
  if (in.has(room)) expect_one_element(in[room], "the total length");
  if (in.has(positions)) expect_rank(in[positions], 2, "the tensor of positions");
  expect_optional(in, sinks, real, {queries[2]}, "the vector of sinks");
  if (in.has(cosines)) {
    expect_dtype(in[cosines], real, "the table of cosines");
    const Shape table = expect_rank(in[cosines], 2, "the table of cosines");
    expect_optional(in, sines, real, table, "the table of sines");
    if (keys[3] != any && table[1] > keys[3] / 2) {
      invalid("{} pairs cannot be turned in a head of {}", table[1], keys[3]);
    }
  }
  return {
      {real, Shape{keys[0], queries[1], queries[2], values[3]}}, {stored, keys}, {stored, values}};
}

}  // namespace forerun::op
