#include "import/tensorflow/checkpoint.h"

#include <cstring>

#include "core/function_ref.h"
#include "import/tensorflow/messages.h"
#include "import/tensorflow/network.h"

namespace forerun::import::tensorflow {
namespace {

using Bytes = Proto::Bytes;
using Block = std::vector<std::byte>;

enum HeaderField : uint32_t { num_shards = 1, endianness = 2 };
enum BundleField : uint32_t {
  stored_dtype = 1,
  stored_shape,
  shard_id,
  stored_offset,
  stored_size
};

[[noreturn]] void damaged() { invalid("it is cut short or damaged"); }

Bytes part(Bytes bytes, uint64_t start, uint64_t length) {
  if (start > bytes.size() || length > bytes.size() - start) damaged();
  return bytes.subspan(start, length);
}

Bytes take(Bytes& bytes, uint64_t length) {
  const Bytes front = part(bytes, 0, length);
  bytes = bytes.subspan(length);
  return front;
}

template <class T>
T last_number(Bytes bytes) {
  T number = 0;
  std::memcpy(&number, part(bytes, bytes.size() - sizeof(T), sizeof(T)).data(), sizeof(T));
  return number;
}

// Snappy's format: the length, then runs that are spelt out or that repeat earlier bytes. The low
// two bits of a run's first byte tell its kind.
Block decompress(Bytes bytes) {
  const auto number = [&](uint64_t width) {
    uint64_t value = 0;
    std::memcpy(&value, take(bytes, width).data(), width);
    return value;
  };
  const uint64_t length = take_varint(bytes);
  Block block;
  while (!bytes.empty()) {
    const uint64_t tag = number(1);
    const uint64_t kind = tag & 3;
    const uint64_t rest = tag >> 2;
    if (kind == 0) {
      const Bytes run = take(bytes, (rest < 60 ? rest : number(rest - 59)) + 1);
      block.insert(block.end(), run.begin(), run.end());
      continue;
    }
    const uint64_t distance = kind == 1 ? (rest >> 3) << 8 | number(1) : number(kind == 2 ? 2 : 4);
    if (distance == 0 || distance > block.size()) damaged();
    for (uint64_t left = kind == 1 ? (rest & 7) + 4 : rest + 1; left > 0; --left) {
      block.push_back(block[block.size() - distance]);
    }
  }
  if (block.size() != length) damaged();
  return block;
}

// Takes an offset and a size off `handle`, and gives those bytes with the one after them.
Bytes take_stored(Bytes file, Bytes& handle) {
  const uint64_t start = take_varint(handle);
  return part(file, start, part(file, start, take_varint(handle)).size() + 1);
}

// The last byte says whether the others are compressed.
Block unpack(Bytes stored) {
  const Bytes bytes = stored.first(stored.size() - 1);
  if (stored.back() > std::byte{1}) damaged();
  return stored.back() == std::byte{1} ? decompress(bytes) : Block(bytes.begin(), bytes.end());
}

// Each key gives only what it does not share with the one before. A list of 32-bit offsets and its
// length end the block.
void read_block(Bytes block, FunctionRef<void(const std::string&, Bytes)> visit) {
  constexpr size_t longest_key = 4096;
  const uint64_t trailer = 4 * (uint64_t{last_number<uint32_t>(block)} + 1);
  std::string key;
  for (Bytes rest = part(block, 0, block.size() - trailer); !rest.empty();) {
    const uint64_t shared = take_varint(rest);
    const uint64_t own = take_varint(rest);
    const uint64_t length = take_varint(rest);
    if (shared > key.size() || own > longest_key - shared) damaged();
    key.resize(shared);
    key += as_text(take(rest, own));
    visit(key, take(rest, length));
  }
}

// A number in the code that sorts as numbers do: n bytes hold n ones, a zero and 7 n - 1 bits.
void append_ordered(std::string& key, int64_t number) {
  constexpr int longest = 8;
  if (number < 0) {
    key += '\x7f';  // -1, the length of a whole axis.
    return;
  }
  int length = 1;
  while (length < longest && number >> (7 * length - 1) != 0) ++length;
  const uint64_t code = static_cast<uint64_t>(number) | ((uint64_t{1} << length) - 1)
                                                            << (7 * length);
  for (int byte = length; byte-- > 0;) key += static_cast<char>(code >> (8 * byte));
}

// `slice` is the whole shape and then a range for each axis: "10 4 0,5:-".
std::string slice_key(std::string_view name, std::string_view slice) {
  std::string ranges;
  char rank = 0;
  for (slice.remove_prefix(slice.rfind(' ') + 1); !slice.empty() && rank < Shape::max_rank;
       ++rank) {
    const auto skip = [&] { slice.remove_prefix(slice.empty() ? 0 : 1); };
    append_ordered(ranges, take_number(slice).value_or(0));
    skip();
    append_ordered(ranges, take_number(slice).value_or(-1));
    skip();
  }
  return '\0' + std::string(name) + std::string{'\0', '\1', '\1', rank} + ranges;
}

}  // namespace

Checkpoint::Checkpoint(io::ModelFiles& files, Open open, std::string prefix)
    : files_(&files), open_(open), prefix_(std::move(prefix)) {
  const auto index = (files.*open)(prefix_ + ".index");
  try {
    read_index(index->bytes());
  } catch (const Error& error) {
    throw error.within(prefix_ + ".index");
  }
}

// The footer leads to a block that lists the blocks of entries. The entry with no key is a header.
void Checkpoint::read_index(Bytes file) {
  constexpr size_t footer_size = 48;
  constexpr uint64_t magic = 0xdb4775248b80fb57;
  Bytes footer = part(file, file.size() - footer_size, footer_size);
  if (last_number<uint64_t>(footer) != magic) damaged();
  take_stored(file, footer);
  const std::byte* read_up_to = file.data();
  read_block(unpack(take_stored(file, footer)), [&](const std::string&, Bytes handle) {
    const Bytes stored = take_stored(file, handle);
    if (stored.data() < read_up_to) damaged();
    read_up_to = stored.data() + stored.size();
    read_block(unpack(stored), [&](const std::string& key, Bytes entry) {
      entries_.try_emplace(key, entry.begin(), entry.end());
    });
  });
  const Proto header(entries_[""]);
  if (header.integer(endianness) != 0) unsupported("big-endian checkpoints are not supported");
  shard_count_ = header.integer(num_shards);
}

Checkpoint Checkpoint::named(io::ModelFiles& files, std::string_view path) {
  constexpr std::string_view suffix = ".index";
  if (path.ends_with(suffix)) path.remove_suffix(suffix.size());
  return {files, &io::ModelFiles::open_given, std::string(path)};
}

Checkpoint Checkpoint::beside_model(io::ModelFiles& files, std::string prefix) {
  return {files, &io::ModelFiles::open_fixed, std::move(prefix)};
}

std::vector<CheckpointObject> Checkpoint::objects() {
  const std::string key = "_CHECKPOINTABLE_OBJECT_GRAPH";
  if (!entries_.contains(key)) return {};
  const Tensor graph = tensor(key);
  if (graph.dtype() != DType::string || graph.count() != 1) invalid("{} is no string", key);
  return read_checkpoint_objects(Proto(std::as_bytes(std::span(graph.values<std::string>()[0]))));
}

Tensor Checkpoint::tensor(std::string_view key, std::string_view slice) {
  const auto found = entries_.find(slice.empty() ? std::string(key) : slice_key(key, slice));
  if (found == entries_.end()) invalid("the checkpoint {} has no \"{}\"", prefix_, key);
  const Proto entry(found->second);
  const int64_t number = entry.integer(shard_id);
  const std::string name = fmt::format("{}.data-{:05}-of-{:05}", prefix_, number, shard_count_);
  std::shared_ptr<const io::MappedFile>& shard = shards_[number];
  if (!shard) shard = (files_->*open_)(name);
  try {
    const std::optional<Shape> extents = read_shape(entry.message(stored_shape));
    if (!extents || !extents->is_static()) damaged();
    const Bytes bytes = part(shard->bytes(), static_cast<uint64_t>(entry.integer(stored_offset)),
                             static_cast<uint64_t>(entry.integer(stored_size)));
    constexpr size_t checksum_size = 4;  // After the lengths of strings.
    return read_elements(entry.integer(stored_dtype), *extents, bytes, shard, checksum_size);
  } catch (const Error& error) {
    throw error.within(name);
  }
}

}  // namespace forerun::import::tensorflow
