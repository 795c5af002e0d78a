// All the work before and after a model, done with Tensor: classify MODEL IMAGES.npy
//
// Lays digits out as one scanned strip of dark ink on light paper, then cuts it up, normalises it,
// classifies each digit at three shifts, averages the votes and ranks them.
#include <forerun/forerun.h>

#include <iostream>

using namespace forerun;

namespace {

constexpr int64_t digit_count = 10;
constexpr int64_t side = 8;

// What a scanner would give: bytes in the order (height, width, colour), with a margin.
Tensor scan(const Tensor& images) {
  const Tensor ink = concatenate(split(images.batch(0, digit_count), digit_count, 0), 2);
  Tensor page = full({side + 2, digit_count * side + 2, 3}, 230, DType::uint8);
  page.slice(0, 1, -1).slice(1, 1, -1).fill(round(230 - 200 * ink.squeeze({0})));
  return page;
}

// Grey from 0 for paper to 1 for ink, indexed (batch, channel, height, width).
Tensor normalize(const Tensor& page) {
  const Tensor colour = page.unsqueeze(0).permute({0, 3, 1, 2});  // A view, stored NHWC.
  const Tensor luma = from_list<float>({0.299F, 0.587F, 0.114F}).reshape({3, 1, 1});
  const Tensor grey = sum(colour * luma, 1, true);
  return (max(grey) - grey) / (max(grey) - min(grey));
}

// A batch of digits in the model's order of axes, cut out `shift` pixels lower than they lie.
Tensor cut(const Tensor& grey, int64_t shift) {
  const Tensor strip = grey.slice(2, 1 + shift, 1 + shift + side).slice(3, 1, -1);
  return concatenate(split(strip, digit_count, 3), 0).permute({0, 2, 3, 1});
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) {
    std::cerr << "usage: classify MODEL IMAGES.npy\n";
    return 2;
  }
  const Model model = Model::load(argv[1]);
  const Tensor grey = normalize(scan(load_npy(argv[2])));

  Tensor votes = zeros({digit_count, 10});
  for (const int64_t shift : {-1, 0, 1}) {
    const Outputs outputs = model.run({{"image", cut(grey, shift)}});
    add_scaled(votes, shift == 0 ? 0.6 : 0.2, outputs["scores"], votes);
  }

  const Ranking best = top_k(votes, 2);
  std::cout << "digits:     " << argmax(votes, 1) << '\n';
  std::cout << "runners-up: " << best.indices.slice(1, 1, 2).squeeze() << '\n';
  std::cout << "percent:    " << round(100 * max(votes, 1)).cast(DType::int32) << '\n';
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 3;
}
