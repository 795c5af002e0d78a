// Forerun's side of arrays.py: forerun_arrays FOLDER nchw|nhwc
//
// Reads its operands from FOLDER, then answers one line at a time. "save ROW" writes the row's
// result to FOLDER/result.npy, and "time ROW SECONDS" prints the milliseconds of each of many
// calls.
#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>
#include <map>

#include "forerun/forerun.h"

namespace {

using namespace forerun;
using Call = std::function<Tensor()>;

double now() {
  const auto time = std::chrono::steady_clock::now().time_since_epoch();
  return std::chrono::duration<double>(time).count();
}

// As `burst` in bursts.py.
void print_times(const Call& call, double seconds) {
  double start = now();
  call();
  const auto group = static_cast<int>(std::clamp(2e-4 / (now() - start), 1.0, 100.0));
  const double end = now() + seconds;
  do {
    start = now();
    for (int i = 0; i < group; ++i) call();
    std::cout << (now() - start) * 1000 / group << ' ';
  } while (now() < end);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::filesystem::path folder = argv[1];
  const Layout layout = std::string_view(argv[2]) == "nhwc" ? Layout::nhwc : Layout::nchw;
  const Layout other = layout == Layout::nhwc ? Layout::nchw : Layout::nhwc;
  const auto load = [&](const char* name, Layout as) { return load_npy(folder / name).to(as); };
  const Tensor a = load("a.npy", layout), b = load("b.npy", layout), mixed = b.to(other);
  const Tensor mask = load("mask.npy", layout), bytes = load("bytes.npy", layout);
  const Tensor bias = load("bias.npy", layout), weights = load("weights.npy", Layout::nchw);
  const Tensor rows = a.reshape({Shape::free, a.shape()[3]});
  const std::vector<Tensor> parts = {a, b};
  Tensor out = a.clone();

  const std::map<std::string, Call> calls = {
      {"full", [&] { return full(a.shape(), 1.5, DType::float32, layout); }},
      {"normal", [&] { return normal(a.shape(), 0, 1, 7, DType::float32, layout); }},
      {"add", [&] { return a + b; }},
      {"add_in_place", [&] { return out += b; }},
      {"add_mixed", [&] { return a + mixed; }},
      {"multiply_channels", [&] { return a * bias; }},
      {"add_scaled", [&] { return add_scaled(a, 0.5, b); }},
      {"pow", [&] { return pow(b, 2.2); }},
      {"less", [&] { return a < b; }},
      {"where", [&] { return where(mask, a, b); }},
      {"clamp", [&] { return clamp(a, -0.5, 0.5); }},
      {"exp", [&] { return exp(a); }},
      {"tanh", [&] { return tanh(a); }},
      {"cast", [&] { return bytes.cast(DType::float32); }},
      {"sum", [&] { return sum(b); }},
      {"mean_pixels",
       [&] {
         return mean(b, {2, 3}, true);
       }},
      {"max_channels", [&] { return max(a, 1); }},
      {"argmax_channels", [&] { return argmax(a, 1); }},
      {"norm_channels", [&] { return norm(a, 1); }},
      {"softmax_channels", [&] { return softmax(a, 1); }},
      {"top_k_channels", [&] { return top_k(a, 3, 1).values; }},
      {"matmul", [&] { return matmul(rows, weights); }},
      {"change_layout", [&] { return a.to(other); }},
      {"transpose",
       [&] {
         return transpose(a, {0, 1, 3, 2});
       }},
      {"concatenate", [&] { return concatenate(parts, 1); }},
  };

  for (std::string request, row; std::cin >> request >> row; std::cout << '\n' << std::flush) {
    if (double seconds = 0; request == "time" && std::cin >> seconds) {
      print_times(calls.at(row), seconds);
    } else {
      save_npy(folder / "result.npy", calls.at(row)());
    }
  }
}
