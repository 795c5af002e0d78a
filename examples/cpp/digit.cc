// Classifies a digit, in several ways. Run it in examples/digits.
#include <forerun/forerun.h>

#include <algorithm>
#include <array>
#include <cstdio>

namespace {

void print_best(std::span<const float> scores) {
  std::printf("%td ", std::max_element(scores.begin(), scores.end()) - scores.begin());
}

void by_name() {
  auto model = forerun::Model::load("digits.h5");
  auto outputs = model.run({{"image", forerun::load_npy("seven.npy")}});
  std::span<const float> scores = outputs["scores"].values<float>();
  print_best(scores);
}

void in_own_buffers() {
  auto model = forerun::Model::load("digits.tflite", {.threads = 1});
  auto image =
      forerun::load_picture("seven.png", model.inputs()[0], {.pixels = forerun::PixelRange::unit});
  std::array<float, 10> scores{};
  auto output = forerun::Tensor::wrap(forerun::DType::float32, {1, 10},
                                      std::as_writable_bytes(std::span(scores)));
  model.run({&image, 1}, {&output, 1});
  print_best(scores);
}

void with_an_error() {
  try {
    forerun::Model::load("labels.txt");
  } catch (const forerun::Error& error) {
    if (error.kind() == forerun::Error::Kind::invalid_model) std::puts(error.what());
  }
}

}  // namespace

int main() {
  by_name();
  in_own_buffers();
  with_an_error();
}
