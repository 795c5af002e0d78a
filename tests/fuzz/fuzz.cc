// The entry point for libFuzzer. FORERUN_FUZZ_TARGET names the target; see scripts/fuzz.sh.

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <random>

#include "core/fail.h"
#include "fuzz/exercise.h"

namespace {

namespace fs = std::filesystem;

struct Scratch {
  fs::path folder = fs::temp_directory_path() / fmt::format("forerun-fuzz-{}", getpid());
  ~Scratch() {
    std::error_code ignored;
    fs::remove_all(folder, ignored);
  }
};

// Puts a telling number in the place of the first one that is spelt out after `from`.
size_t replace_number(char* text, size_t size, size_t room, size_t from, std::minstd_rand& random) {
  constexpr std::array<std::string_view, 14> numbers = {"0",
                                                        "1",
                                                        "2",
                                                        "3",
                                                        "7",
                                                        "-1",
                                                        "-2",
                                                        "9",
                                                        "65536",
                                                        "2147483647",
                                                        "-2147483648",
                                                        "4294967296",
                                                        "9223372036854775807",
                                                        "-9223372036854775808"};
  constexpr std::string_view digits = "-0123456789";
  const std::string_view all(text, size), number = numbers[random() % numbers.size()];
  const size_t start = std::min(all.find_first_of(digits, from), size);
  const size_t end = std::min(all.find_first_not_of(digits, start), size);
  if (size - (end - start) + number.size() > room) return size;
  std::memmove(text + start + number.size(), text + end, size - end);
  number.copy(text + start, number.size());
  return size - (end - start) + number.size();
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

// Most of libFuzzer's own changes move bytes, after which a model no longer parses. These mostly
// keep its structure, and so reach the operators. NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  std::minstd_rand random(seed);
  const size_t way = random() % 8;
  if (way == 0 || size == 0) return LLVMFuzzerMutate(data, size, room);
  const size_t at = random() % size;
  if (way < 5 && (data[0] == '<' || data[0] == '{') && data[at] >= ' ' && data[at] <= '~') {
    return replace_number(reinterpret_cast<char*>(data), size, room, at, random);
  }
  if (way < 3) {
    data[at] = static_cast<uint8_t>(random() % 10 - 2);
  } else if (way < 5) {
    data[at] += static_cast<uint8_t>(random() % 2 == 0 ? 1 : -1);
  } else {
    const size_t window = std::min(size - at, size_t{1} << random() % 5);
    LLVMFuzzerMutate(data + at, window, window);
  }
  return size;
}

// Nearly all comparisons of 64 bits with a constant are UBSan's own, and tracing them takes a third
// of the time. The linker sends them here.
// NOLINTNEXTLINE(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" void __wrap___sanitizer_cov_trace_const_cmp8(uint64_t /*a*/, uint64_t /*b*/) {}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // An endless loop would end at its limit, but only after many seconds.
  constexpr forerun::testing::Bounds bounds{4 << 20, std::chrono::milliseconds(200)};
  static const Scratch scratch;
  const char* target = std::getenv("FORERUN_FUZZ_TARGET");
  if (target == nullptr) forerun::misuse("FORERUN_FUZZ_TARGET is not set");
  try {
    forerun::testing::exercise(target, {data, size}, scratch.folder, bounds);
  } catch (const forerun::Error&) {
    return 0;
  }
  return 0;
}
