#include "import/tfjs/manifest.h"

#include <cmath>
#include <cstring>

#include "core/fail.h"
#include "core/numbers.h"
#include "core/strings.h"
#include "io/bytes.h"

namespace forerun::import::tfjs {
namespace {

using keras::Config;

// The shards of one group, as one run of bytes that is read from the front.
class Shards {
 public:
  Shards(const Config& paths, io::ModelFiles& files) {
    for (const Config& path : paths.items()) {
      shards_.push_back(files.open_named(path.text()));
      left_ += shards_.back()->bytes().size();
      if (as_text(shards_.back()->bytes()).starts_with("version https://git-lfs")) {
        invalid("{} is a Git LFS pointer; fetch the weights with `git lfs pull`", path.text());
      }
    }
  }

  size_t left() const { return left_; }

  // In place, unless it crosses from one shard into the next.
  Tensor take(DType dtype, const Shape& shape) {
    const auto size = static_cast<size_t>(checked_multiply(shape.count(), size_of(dtype)));
    if (size > left_) invalid("it takes {} bytes, and the shards have {} left", size, left_);
    left_ -= size;
    if (size > 0 && size <= rest().size()) {
      return tensor_over(dtype, shape, advance(size), shards_[shard_]);
    }
    Tensor joined(dtype, shape);
    for (size_t filled = 0; filled < size;) {
      const std::span<const std::byte> part = advance(std::min(size - filled, rest().size()));
      std::memcpy(static_cast<std::byte*>(joined.data()) + filled, part.data(), part.size());
      filled += part.size();
    }
    return joined;
  }

 private:
  // What is unread of the first shard that has any. There must be one.
  std::span<const std::byte> rest() {
    for (; offset_ == shards_[shard_]->bytes().size(); offset_ = 0) ++shard_;
    return shards_[shard_]->bytes().subspan(offset_);
  }

  std::span<const std::byte> advance(size_t size) {
    const std::span<const std::byte> part = rest().first(size);
    offset_ += size;
    return part;
  }

  std::vector<io::ModelFiles::File> shards_;
  size_t shard_ = 0;
  size_t offset_ = 0;
  size_t left_ = 0;
};

// Each follows its length.
Tensor take_strings(Shards& shards, const Shape& shape) {
  Strings strings;
  while (std::ssize(strings) < shape.count()) {
    const Tensor bytes = shards.take(DType::uint8, {to_integer(shards.take(DType::uint32, {}))});
    strings.emplace_back(static_cast<const char*>(bytes.data()), bytes.count());
  }
  return string_tensor(shape, std::move(strings));
}

// level * scale + min, which TensorFlow.js computes in float64 and rounds once.
template <class Level>
Tensor take_levels(Shards& shards, const Shape& shape, const Config& quantization, DType dtype) {
  const Tensor levels = shards.take(dtype_of<Level>, shape);
  const double scale = quantization.at("scale").number(), least = quantization.at("min").number();
  Tensor numbers(DType::float32, shape);
  float* next = numbers.values<float>().data();
  for (const Level level : levels.values<Level>()) {
    const double number = level * scale + least;
    *next++ = static_cast<float>(dtype == DType::int32 ? std::floor(number + 0.5) : number);
  }
  return numbers.cast(dtype);
}

Tensor take_weight(Shards& shards, const Config& entry) {
  const Shape shape = entry.at("shape").shape();
  if (!shape.is_static()) entry["shape"].expected("a list of extents");
  const std::string_view type = entry["dtype"].text("float32");
  if (type == "string") return take_strings(shards, shape);
  if (type == "bool") return shards.take(DType::uint8, shape).cast(DType::boolean);
  if (type != "float32" && type != "int32") entry["dtype"].refuse();
  const DType dtype = type == "int32" ? DType::int32 : DType::float32;

  const Config& quantization = entry["quantization"];
  if (!quantization) return shards.take(dtype, shape);
  const Config& stored = quantization.at("dtype");
  if (stored.equals("uint8")) return take_levels<uint8_t>(shards, shape, quantization, dtype);
  if (stored.equals("uint16")) return take_levels<uint16_t>(shards, shape, quantization, dtype);
  if (!stored.equals("float16")) stored.refuse();
  return shards.take(DType::float16, shape);
}

}  // namespace

std::vector<keras::StoredWeight> read_weights(const Config& manifest, io::ModelFiles& files) {
  std::vector<keras::StoredWeight> weights;
  for (const Config& group : manifest.items()) {
    Shards shards(group.at("paths"), files);
    for (const Config& entry : group.at("weights").items()) {
      const std::string& name = entry.at("name").text();
      try {
        weights.push_back({name, take_weight(shards, entry)});
      } catch (const Error& error) {
        throw error.within(fmt::format(R"(weight "{}")", name));
      }
    }
    // They are then those of another model, or a checkout has changed their line endings.
    if (shards.left() > 0) {
      invalid(
          "{} and the shards after it are {} bytes longer than the weights that the model lists",
          group["paths"].item(0).text(), shards.left());
    }
  }
  return weights;
}

}  // namespace forerun::import::tfjs
