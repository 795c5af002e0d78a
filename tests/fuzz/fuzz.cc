// The entry point for libFuzzer. FORERUN_FUZZ_TARGET names the target; see scripts/fuzz.sh.

#include <unistd.h>

#include <cstdlib>

#include "core/fail.h"
#include "core/stopwatch.h"
#include "forerun/interrupt.h"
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

forerun::Stopwatch sample_time;

// An endless loop would end at its limit, but only after many seconds.
void stop_long_loop() {
  if (sample_time.ms() > 200) forerun::misuse("interrupted");
}

}  // namespace

// Nearly all comparisons of 64 bits with a constant are UBSan's own, and tracing them takes a third
// of the time. The linker sends them here.
// NOLINTNEXTLINE(readability-identifier-naming, bugprone-reserved-identifier)
extern "C" void __wrap___sanitizer_cov_trace_const_cmp8(uint64_t /*a*/, uint64_t /*b*/) {}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr size_t memory_limit = 4 << 20;
  static const Scratch scratch;
  const char* target = std::getenv("FORERUN_FUZZ_TARGET");
  if (target == nullptr) forerun::misuse("FORERUN_FUZZ_TARGET is not set");
  sample_time = {};
  forerun::set_interrupt_check(stop_long_loop);
  try {
    forerun::testing::exercise(target, {data, size}, scratch.folder, memory_limit);
  } catch (const forerun::Error&) {
    return 0;
  }
  return 0;
}
