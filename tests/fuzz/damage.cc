// damage SEEDS FINDINGS COUNT
//
// Loads and runs COUNT truncated or byte-flipped copies of the samples that seeds.py wrote into
// SEEDS, each in a forked process with 2 GB of address space and 10 s of CPU time. A copy that
// gives neither a result nor an `Error` is kept in FINDINGS.

#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <map>

#include "forerun/error.h"
#include "fuzz/exercise.h"
#include "platform/mapped_file.h"
#include "support/tensors.h"

namespace forerun::testing {
namespace {

namespace fs = std::filesystem;

constexpr int refused_status = 3;

std::vector<uint8_t> damaged(const fs::path& path, Random& random) {
  const io::MappedFile file(path);
  const auto* first = reinterpret_cast<const uint8_t*>(file.bytes().data());
  std::vector<uint8_t> bytes(first, first + file.bytes().size());
  const auto place = [&] { return random.integer(0, std::ssize(bytes) - 1); };
  if (random.chance(0.1)) {
    bytes.resize(place());
    return bytes;
  }
  for (int flips = random.pick({1, 1, 1, 2, 4}); flips > 0; --flips) {
    bytes[place()] ^= random.chance() ? 1 << random.integer(0, 7) : random.integer(1, 255);
  }
  return bytes;
}

// "result", "refusal", or how the process ended.
std::string outcome(const std::string& format, std::span<const uint8_t> sample,
                    const fs::path& scratch) {
  const pid_t child = fork();
  if (child == 0) {
    constexpr rlimit memory{rlim_t{2} << 30, rlim_t{2} << 30}, seconds{10, 11}, no_core{0, 0};
    setrlimit(RLIMIT_AS, &memory);
    setrlimit(RLIMIT_CPU, &seconds);
    setrlimit(RLIMIT_CORE, &no_core);
    alarm(300);  // In case it hangs without using the CPU.
    try {
      exercise(format, sample, scratch, {.run_time = std::chrono::seconds(2)});
    } catch (const Error&) {
      _exit(refused_status);
    }
    _exit(0);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child) return "no process";
  if (WIFSIGNALED(status)) return strsignal(WTERMSIG(status));
  if (WEXITSTATUS(status) == refused_status) return "refusal";
  return status == 0 ? "result" : fmt::format("status {}", WEXITSTATUS(status));
}

int count_faults(const fs::path& seeds, const fs::path& findings, int64_t count) {
  fs::create_directories(findings);
  int faults = 0;
  std::vector<std::string> formats;
  for (const auto& folder : fs::directory_iterator(seeds)) {
    formats.push_back(folder.path().filename());
  }
  std::erase(formats, "graph");  // Any bytes are one.
  std::sort(formats.begin(), formats.end());
  for (const std::string& format : formats) {
    std::vector<fs::path> samples(fs::directory_iterator(seeds / format), {});
    std::sort(samples.begin(), samples.end());
    std::map<std::string, int> tally;
    for (int64_t index = 0; index < count / std::ssize(formats); ++index) {
      Random random(index);
      const std::vector<uint8_t> sample =
          damaged(samples.at(random.integer(0, std::ssize(samples) - 1)), random);
      const std::string end = outcome(format, sample, findings / "scratch");
      ++tally[end];
      if (end == "result" || end == "refusal") continue;
      const fs::path kept = findings / fmt::format("{}-{}", format, index);
      std::ofstream(kept, std::ios::binary)
          .write(reinterpret_cast<const char*>(sample.data()), std::ssize(sample));
      fmt::print(stderr, "{}: {}\n", kept.string(), end);
      ++faults;
    }
    for (const auto& [end, times] : tally) fmt::print("{:<12}{:>6} {}\n", format, times, end);
  }
  fs::remove_all(findings / "scratch");
  return faults;
}

}  // namespace
}  // namespace forerun::testing

int main(int count, char** words) {
  if (count != 4) {
    fmt::print(stderr, "usage: damage SEEDS FINDINGS COUNT\n");
    return 2;
  }
  return forerun::testing::count_faults(words[1], words[2], std::stoll(words[3])) == 0 ? 0 : 1;
}
