// What the fuzzer and the damage test do with one sample.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string_view>

namespace forerun::testing {

// Loads and runs a sample for one of the targets "keras", "tensorflow", "tflite", "openvino",
// "onnx", "npy" and "graph". It returns or throws `Error`; all else is a fault. A sample of several
// files has a separator between them, as seeds.py writes it, and is unpacked into `folder`.
void exercise(std::string_view target, std::span<const uint8_t> sample,
              const std::filesystem::path& folder, size_t memory_limit);

}  // namespace forerun::testing
