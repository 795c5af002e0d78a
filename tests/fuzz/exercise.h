// What the fuzzer and the damage test do with one sample.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

namespace forerun::testing {

struct Bounds {
  size_t memory_limit = 0;
  std::chrono::milliseconds run_time{};
};

// Reads a sample for one of the targets that seeds.py lists, and runs it if it is a model. It
// returns or throws `Error`; all else is a fault. `folder` is emptied, and takes the sample's
// files.
void exercise(std::string_view target, std::span<const uint8_t> sample,
              const std::filesystem::path& folder, const Bounds& bounds);

}  // namespace forerun::testing
