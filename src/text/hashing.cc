#include "text/hashing.h"

#include <farmhash.h>
#include <highwayhash/sip_hash.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/numbers.h"
#include "core/strings.h"
#include "graph/ops/checks.h"
#include "text/editing.h"

namespace forerun::op {
namespace {

uint64_t fingerprint(std::string_view text) {
  return util::Fingerprint64(text.data(), text.size());
}

// TensorFlow's FingerprintCat64.
uint64_t combine(uint64_t hash, uint64_t next) {
  constexpr uint64_t factor = 0xc6a4a7935bd1e995;
  const auto mix = [](uint64_t x) { return x ^ (x >> 47); };
  return mix(mix((hash ^ factor ^ mix(next * factor) * factor) * factor) * factor);
}

uint32_t murmur_hash(std::string_view bytes, uint32_t hash) {
  for (size_t offset = 0; offset < bytes.size(); offset += 4) {
    const size_t size = std::min<size_t>(4, bytes.size() - offset);
    uint32_t word = 0;
    std::memcpy(&word, bytes.data() + offset, size);
    hash ^= std::rotl(word * 0xcc9e2d51, 15) * 0x1b873593;
    if (size == 4) hash = std::rotl(hash, 13) * 5 + 0xe6546b64;
  }
  hash ^= static_cast<uint32_t>(bytes.size());
  hash = (hash ^ (hash >> 16)) * 0x85ebca6b;
  hash = (hash ^ (hash >> 13)) * 0xc2b2ae35;
  return hash ^ (hash >> 16);
}

struct Feature {
  Feature(const Tensor& rows, const Tensor& values, int64_t row_count) : values(values) {
    if (!rows.allocated()) {
      if (values.rank() != 2 || values.shape()[0] != row_count) {
        misuse("a feature has shape {}, expected a matrix of {} rows", values.shape(), row_count);
      }
      for (int64_t row = 0; row <= row_count; ++row) starts.push_back(row * values.shape()[1]);
      return;
    }
    const std::span listed = rows.values<int64_t>();
    if (rows.count() != values.count() || !std::ranges::is_sorted(listed)) {
      misuse("a sparse feature must give each of its values a row, in rising order");
    }
    for (int64_t row = 0; row <= row_count; ++row) {
      starts.push_back(std::ranges::lower_bound(listed, row) - listed.begin());
    }
  }

  int64_t count(int64_t row) const { return starts[row + 1] - starts[row]; }
  bool is_text() const { return values.dtype() == DType::string; }
  uint64_t hash(int64_t index) const {
    return is_text() ? fingerprint(strings_of(values)[index]) : values.values<int64_t>()[index];
  }
  std::string text(int64_t index) const {
    return is_text() ? strings_of(values)[index] : std::to_string(values.values<int64_t>()[index]);
  }

  const Tensor& values;
  Ints starts;  // Of the rows.
};

}  // namespace

Types HashStrings::infer(const Operands& in) const {
  if (buckets < 1) invalid("there are {} buckets", buckets);
  if (!key.empty() && key.size() != 2) invalid("the key has {} numbers, expected 2", key.size());
  return for_each_string(in, DType::int64);
}

Tensors HashStrings::run(TensorSpan in) const {
  highwayhash::HH_U64 words[2] = {};
  std::ranges::copy(key, words);
  return {map_strings(in[0], [&](std::string_view x) {
    const uint64_t hash =
        key.empty() ? fingerprint(x) : highwayhash::SipHash(words, x.data(), x.size());
    return static_cast<int64_t>(hash % buckets);
  })};
}

Types MurmurHash::infer(const Operands& in) const { return {{result, in[0].shape}}; }

Tensors MurmurHash::run(TensorSpan in) const {
  const Tensor& x = in[0];
  const Tensor hashes(result, x.shape());
  const size_t size = size_of(x.dtype());
  for (int64_t index = 0; index < x.count(); ++index) {
    const std::string_view bytes =
        x.dtype() == DType::string
            ? strings_of(x)[index]
            : std::string_view(static_cast<const char*>(x.data()) + index * size, size);
    static_cast<uint32_t*>(hashes.data())[index] = murmur_hash(bytes, seed);
  }
  return {hashes};
}

Types CrossFeatures::infer(const Operands& in) const {
  if (buckets < 0) invalid("there are {} buckets", buckets);
  if (in.size() < 3 || in.size() % 2 == 0) invalid("there are no features to cross");
  for (size_t index = 1; index < in.size(); index += 2) {
    if (in.has(index)) expect_dtype(in[index], DType::int64, "a feature's indices");
    if (in[index + 1].dtype != DType::string)
      expect_dtype(in[index + 1], DType::int64, "a feature");
  }
  return {{DType::int64, Shape{Shape::free, 2}},
          {separator ? DType::string : DType::int64, Shape{Shape::free}},
          {DType::int64, Shape{2}}};
}

Tensors CrossFeatures::run(TensorSpan in) const {
  const int64_t rows = to_integer(in[0]);
  Tensor counts(DType::int64, {rows});
  std::vector<Feature> features;
  for (size_t index = 1; index < in.size(); index += 2) {
    features.emplace_back(in[index], in[index + 1], rows);
  }
  int64_t total = 0, widest = 0;
  for (int64_t row = 0; int64_t & count : counts.values<int64_t>()) {
    count = 1;
    for (const Feature& feature : features) count = checked_multiply(count, feature.count(row));
    total = checked_add(total, count);
    widest = std::max(widest, count);
    ++row;
  }

  Tensor indices(DType::int64, {total, 2});
  Tensor values(separator ? DType::string : DType::int64, {total});
  int64_t* next_index = indices.values<int64_t>().data();
  TextMeter meter;
  for (int64_t row = 0, next = 0; const int64_t count : counts.values<int64_t>()) {
    for (int64_t column = 0; column < count; ++column, ++next) {
      *next_index++ = row;
      *next_index++ = column;
      uint64_t hash = seed;
      std::string joined;
      for (int64_t period = count; const Feature& feature : features) {
        period /= feature.count(row);
        const int64_t index = feature.starts[row] + column / period % feature.count(row);
        if (!separator) hash = combine(hash, feature.hash(index));
        if (separator)
          joined += (&feature == features.data() ? "" : *separator) + feature.text(index);
      }
      meter.add(joined.size());
      if (separator) {
        values.values<std::string>()[next] = std::move(joined);
      } else {
        values.values<int64_t>()[next] =
            static_cast<int64_t>(hash % (buckets > 0 ? buckets : INT64_MAX));
      }
    }
    ++row;
  }
  return {indices, values, Tensor::of<int64_t>({2}, {rows, widest})};
}

}  // namespace forerun::op
