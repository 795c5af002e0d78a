#include "io/hdf5/filters.h"

#include <zlib.h>

#include <algorithm>
#include <bit>
#include <cmath>

extern "C" {
#include <szlib.h>
}

#include "core/fail.h"

namespace forerun::io::hdf5 {
namespace {

// What one filter is undone on. Its result has at most `room` bytes.
struct Job {
  const Filter& filter;
  Bytes input;
  size_t room;

  uint32_t parameter(size_t index) const {
    if (index >= filter.parameters.size()) damaged();
    return filter.parameters[index];
  }
  uint64_t number_at(uint64_t offset, size_t size) const {
    uint64_t number = 0;
    std::memcpy(&number, part(input, offset, size).data(), size);
    return number;
  }
};

std::string inflated(const Job& job) {
  std::string output(job.room, '\0');
  uLongf size = job.room;
  if (uncompress(reinterpret_cast<Bytef*>(output.data()), &size,
                 reinterpret_cast<const Bytef*>(job.input.data()), job.input.size()) != Z_OK) {
    damaged();
  }
  output.resize(size);
  return output;
}

// The first bytes of all elements come first, then all second bytes, and so on.
std::string unshuffled(const Job& job) {
  const size_t width = job.parameter(0), count = width == 0 ? 0 : job.input.size() / width;
  std::string output(job.input);
  for (size_t byte = 0; byte < width && count > 0; ++byte) {
    for (size_t index = 0; index < count; ++index) {
      output[index * width + byte] = job.input[byte * count + index];
    }
  }
  return output;
}

// Fletcher's two sums of big-endian words follow the data. Before HDF5 1.6.3 each was byte-swapped.
std::string without_checksum(const Job& job) {
  const uint64_t stored = job.number_at(job.input.size() - 4, 4);
  const Bytes data = job.input.substr(0, job.input.size() - 4);
  const auto fold = [](uint32_t sum) { return (sum & 0xffff) + (sum >> 16); };
  uint32_t low = 0, high = 0;
  for (size_t at = 0; at < data.size(); at += 2) {
    const uint32_t second = at + 1 < data.size() ? static_cast<uint8_t>(data[at + 1]) : 0;
    low = fold(low + (static_cast<uint32_t>(static_cast<uint8_t>(data[at])) << 8 | second));
    high = fold(high + low);
  }
  const uint32_t sums = high << 16 | low;
  if (stored != sums && stored != ((sums & 0x00ff00ff) << 8 | (sums >> 8 & 0x00ff00ff))) damaged();
  return std::string(data);
}

std::string unszipped(const Job& job) {
  const uint32_t block = job.parameter(1), bits = job.parameter(2), line = job.parameter(3);
  size_t size = job.number_at(0, 4);
  // The library trusts these.
  const bool fits = block >= 2 && block <= SZ_MAX_PIXELS_PER_BLOCK && block % 2 == 0 && line >= 1 &&
                    line <= 128 * block && bits >= 1 && (bits <= 32 || bits == 64) && size > 0 &&
                    size <= job.room && size % std::bit_ceil((bits + 7) / 8) == 0;
  if (!fits) damaged();
  SZ_com_t options{static_cast<int>(job.parameter(0)), static_cast<int>(bits),
                   static_cast<int>(block), static_cast<int>(line)};
  std::string output(size, '\0');
  if (SZ_BufftoBuffDecompress(output.data(), &size, job.input.data() + 4, job.input.size() - 4,
                              &options) != SZ_OK ||
      size != output.size()) {
    damaged();
  }
  return output;
}

// A byte below 32 counts the literal bytes after it. Any other starts a copy of earlier output.
std::string unlzfed(const Job& job) {
  std::string output;
  for (size_t at = 0; at < job.input.size();) {
    const uint64_t control = job.number_at(at++, 1);
    if (control < 32) {
      output += part(job.input, at, control + 1);
      at += control + 1;
      continue;
    }
    const uint64_t length = (control >> 5) + (control >> 5 == 7 ? job.number_at(at++, 1) : 0) + 2;
    const uint64_t distance = ((control & 31) << 8) + job.number_at(at++, 1) + 1;
    if (distance > output.size() || output.size() + length > job.room) damaged();
    for (uint64_t done = 0; done < length; ++done) output += output[output.size() - distance];
  }
  return output;
}

// Numbers of a few bits each, which follow one another with the highest bit first.
struct Packed {
  Bytes bytes;
  uint64_t bits, count, size;  // `size` is that of an element.
  bool big_endian;

  // `restore` makes an element of each.
  std::string unpack(size_t room, const auto& restore) const {
    if (size == 0 || size > 8 || bits > 8 * size || count * size > room ||
        count * bits > 8 * bytes.size()) {
      damaged();
    }
    std::string output(count * size, '\0');
    for (uint64_t index = 0; index < count; ++index) {
      uint64_t number = 0;
      for (uint64_t bit = index * bits; bit < (index + 1) * bits; ++bit) {
        number = number << 1 | (bytes[bit / 8] >> (7 - bit % 8) & 1);
      }
      number = restore(number);
      if (big_endian) number = __builtin_bswap64(number) >> (64 - 8 * size);
      std::memcpy(&output[index * size], &number, size);
    }
    return output;
  }
};

// The n-bit filter keeps only the bits that the type says are used.
std::string padded_again(const Job& job) {
  enum : uint8_t { is_whole = 1, count, kind, size, order, precision, offset };
  if (job.parameter(is_whole) != 0) return std::string(job.input);
  if (job.parameter(kind) != 1 || job.parameter(offset) > 63) damaged();
  return Packed{job.input, job.parameter(precision), job.parameter(count), job.parameter(size),
                job.parameter(order) != 0}
      .unpack(job.room, [&](uint64_t number) { return number << job.parameter(offset); });
}

// The scale-offset filter keeps each number's distance from the least, for floats in units of a
// decimal place. The largest distance stands for the fill value, if there is one.
std::string rescaled(const Job& job) {
  enum : uint8_t { places = 1, count, is_float, size, order = 6, has_fill, fill };
  constexpr uint64_t header_size = 21;
  const uint64_t width = job.parameter(size);
  const bool floats = job.parameter(is_float) != 0;
  if (!floats && job.parameter(places) == 8 * width) return std::string(job.input);

  const uint64_t bits = job.number_at(0, 4), least = job.number_at(5, 8);
  const double scale = std::pow(10.0, static_cast<int32_t>(job.parameter(places)));
  const auto restore = [&](uint64_t number) -> uint64_t {
    if (bits == 8 * width) return __builtin_bswap64(number) >> (64 - bits);  // Stored as it is.
    if (job.parameter(has_fill) != 0 && number + 1 == uint64_t{1} << bits) {
      return job.parameter(fill) | (width == 8 ? uint64_t{job.parameter(fill + 1)} << 32 : 0);
    }
    if (!floats) return number + least;
    if (width == 8) {
      return std::bit_cast<uint64_t>(static_cast<double>(number) / scale +
                                     std::bit_cast<double>(least));
    }
    return std::bit_cast<uint32_t>(static_cast<float>(number) / static_cast<float>(scale) +
                                   std::bit_cast<float>(static_cast<uint32_t>(least)));
  };
  return Packed{part(job.input, header_size, job.input.size() - header_size), bits,
                job.parameter(count), width, job.parameter(order) != 0}
      .unpack(job.room, restore);
}

constexpr std::pair<uint64_t, std::string (*)(const Job&)> inverses[] = {
    {1, inflated},     {2, unshuffled}, {3, without_checksum}, {4, unszipped},
    {5, padded_again}, {6, rescaled},   {32000, unlzfed},
};

}  // namespace

std::vector<Filter> read_filters(Cursor message) {
  constexpr uint64_t most_filters = 32, first_plug_in = 256;
  const bool is_old = message.byte() == 1;
  std::vector<Filter> filters(message.byte());
  if (filters.size() > most_filters) damaged();
  if (is_old) message.skip(6);
  for (Filter& filter : filters) {
    filter.id = message.number(2);
    const uint64_t name_size = is_old || filter.id >= first_plug_in ? message.number(2) : 0;
    message.skip(2);
    const uint64_t count = message.number(2);
    message.skip(name_size);
    while (filter.parameters.size() < count) filter.parameters.push_back(message.number(4));
    if (is_old) message.skip(count % 2 * 4);
  }
  return filters;
}

std::string unfilter(const std::vector<Filter>& filters, uint64_t skipped, Bytes stored,
                     size_t size) {
  // Between two filters a chunk may be a little larger than at the end.
  const size_t room = size + size / 8 + 1024;
  std::string chunk(stored);
  for (size_t index = filters.size(); index-- > 0;) {
    if ((skipped >> index & 1) != 0) continue;
    const Filter& filter = filters[index];
    const auto* inverse =
        std::ranges::find_if(inverses, [&](const auto& row) { return row.first == filter.id; });
    if (inverse == std::end(inverses)) {
      unsupported("it needs the HDF5 filter plug-in {}; rewrite the file with `h5repack -f NONE`",
                  filter.id);
    }
    chunk = inverse->second({filter, chunk, room});
  }
  if (chunk.size() != size) damaged();
  return chunk;
}

}  // namespace forerun::io::hdf5
