// Support vector machines, as libsvm has them: a classifier is one machine for each pair of
// classes.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/checks.h"
#include "graph/ops/text/strings.h"
#include "import/onnx/ml/scores.h"
#include "import/onnx/operators.h"

namespace forerun::import::onnx {
namespace {

// Where the pair of classes a < b stands in the list (0, 1), (0, 2), ... (1, 2), ...
int64_t pair_index(int64_t a, int64_t b, int64_t classes) {
  return a * (2 * classes - a - 1) / 2 + b - a - 1;
}

// (float32 [rows, pairs]) -> [rows, classes] From the chance that each pair's first class beats its
// second to a probability for each class. This is the second method of Wu, Lin and Weng (2004),
// which libsvm stops so early that only the same iterations give the same digits.
struct CouplePairs : op::PureHosted {
  static constexpr std::string_view name = "CouplePairs";
  int64_t classes = 2;

  Types infer(const Operands& in) const {
    const Shape pairs{Shape::free, classes * (classes - 1) / 2};
    return {{DType::float32, Shape{op::expect_shape(in[0], pairs, "the pairs")[0], classes}}};
  }

  op::Tensors run(op::TensorSpan in) const {
    Tensor result(DType::float32, {in[0].shape()[0], classes});
    Tensor matrix(DType::float32, {classes, classes});
    const std::span q = matrix.values<float>();
    const float* wins = in[0].values<float>().data();
    for (int64_t row = 0; row < result.shape()[0]; ++row) {
      std::ranges::fill(q, 0.0F);
      for (int64_t a = 0; a < classes; ++a) {
        for (int64_t b = a + 1; b < classes; ++b, ++wins) {
          q[a * classes + a] += (1 - *wins) * (1 - *wins);
          q[b * classes + b] += *wins * *wins;
          q[a * classes + b] = q[b * classes + a] = -*wins * (1 - *wins);
        }
      }
      minimize(q, result.values<float>().subspan(row * classes, classes));
    }
    return {result};
  }

  // Finds the p that sums to 1 and has the least p' q p, one coordinate at a time.
  void minimize(std::span<const float> q, std::span<float> p) const {
    constexpr int most_iterations = 100;
    const float tolerance = 0.005F / static_cast<float>(classes);
    std::ranges::fill(p, 1 / static_cast<float>(classes));
    std::vector<float> slopes(classes);
    for (int iteration = 0; iteration < most_iterations; ++iteration) {
      for (int64_t a = 0; a < classes; ++a) {
        slopes[a] = std::inner_product(p.begin(), p.end(), &q[a * classes], 0.0F);
      }
      float loss = std::inner_product(p.begin(), p.end(), slopes.begin(), 0.0F);
      if (std::ranges::all_of(slopes, [&](float s) { return std::abs(s - loss) < tolerance; }))
        return;
      for (int64_t a = 0; a < classes; ++a) {
        const float diagonal = q[a * classes + a], step = (loss - slopes[a]) / diagonal;
        p[a] += step;
        loss = (loss + step * (step * diagonal + 2 * slopes[a])) / (1 + step) / (1 + step);
        for (int64_t b = 0; b < classes; ++b) {
          slopes[b] = (slopes[b] + step * q[a * classes + b]) / (1 + step);
          p[b] /= 1 + step;
        }
      }
    }
  }
};

Value rows_of(const Call& node) { return as_rows(cast(node[0], DType::float32)); }

Value times_transposed(Value a, Value b) { return matmul(a, transpose(b, {1, 0})); }

// exp(-gamma |x - v|^2), by a product of matrices. The terms of the expanded square cancel, so it
// is taken about the vectors' mean, and in float64 where they lie far from that.
Value radial_kernel(Value x, Value vectors, double gamma, DType result) {
  constexpr double largest_in_float32 = 16;
  const auto lengths = [](Value rows) { return reduce(Reduction::sum, rows * rows, {1}, true); };
  const Value mean = reduce(Reduction::mean, vectors, {0});
  const double reach =
      gamma * to_number(reduce_all(Reduction::max, lengths(vectors - mean)).tensor());
  const DType dtype = reach > largest_in_float32 ? DType::float64 : result;
  x = cast(x, dtype) - cast(mean, dtype);
  vectors = cast(vectors, dtype) - cast(mean, dtype);
  const Value exponents = times_transposed(x, vectors * (2 * gamma)) -
                          squeeze(lengths(vectors), {1}) * gamma - lengths(x) * gamma;
  return map(Function::exp, cast(exponents, result));
}

// [rows, sums] Each row of the coefficients weighs the kernel's values at the vectors. The terms
// nearly cancel, so the sums are float64 unless both the kernel and the coefficients are small.
class KernelSums {
 public:
  explicit KernelSums(const Call& node)
      : kind_(node.one_of("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"})),
        parameters_(node.reals("kernel_params")) {
    constexpr double largest_total = 1000, largest_norm = 100;
    parameters_.resize(3);
    double total = 0, squares = 0;
    for (const double coefficient : node.numbers("coefficients")) {
      total += std::abs(coefficient);
      squares += coefficient * coefficient;
    }
    // The errors of the kernel's values are independent, while those of a sum grow with it.
    if (std::sqrt(squares) > largest_norm) kernel_dtype_ = dtype_ = DType::float64;
    if (kind_ == "LINEAR" || kind_ == "POLY" || total > largest_total) dtype_ = DType::float64;
  }

  Value operator()(Value x, Value vectors, Value coefficients) const {
    coefficients = cast(coefficients, dtype_);
    if (kind_ == "LINEAR")
      return times_transposed(cast(x, dtype_), matmul(coefficients, cast(vectors, dtype_)));
    return times_transposed(cast(kernel(x, vectors), dtype_), coefficients);
  }

 private:
  Value kernel(Value x, Value vectors) const {
    const double gamma = parameters_[0], offset = parameters_[1], degree = parameters_[2];
    if (kind_ == "RBF") return radial_kernel(x, vectors, gamma, kernel_dtype_);
    const Value scaled = times_transposed(x, vectors) * gamma + offset;
    return kind_ == "POLY" ? power(scaled, degree) : map(Function::tanh, scaled);
  }

  std::string_view kind_;
  std::vector<float> parameters_;
  DType kernel_dtype_ = DType::float32;
  DType dtype_ = DType::float32;
};

Value plus_intercepts(Value sums, Value intercepts) {
  return cast(sums + cast(intercepts, sums.dtype()), DType::float32);
}

Value matrix_of(const Call& node, std::string_view name, int64_t rows) {
  return reshape(reals_of(node, name), {rows, -1});
}

// Without support vectors, the coefficients weigh the features.
Value plain_margins(const Call& node, int64_t count, int64_t supports) {
  const Value coefficients = matrix_of(node, "coefficients", count);
  const Value sums =
      supports > 0 ? KernelSums(node)(rows_of(node), matrix_of(node, "support_vectors", supports),
                                      coefficients)
                   : times_transposed(rows_of(node), coefficients);
  return plus_intercepts(sums, slice(reals_of(node, "rho"), 0, 0, 1));
}

Results lower_regressor(const Call& node) {
  const Value y = plain_margins(node, 1, node.integer("n_supports", 0));
  return node.flag("one_class") ? select(greater(y, 0), 1, -1) : transformed(y, transform_of(node));
}

// [rows, pairs], positive where the first class wins. The vectors come class by class, and each has
// a coefficient for every other class.
Value pair_margins(const Call& node, const Ints& sizes) {
  const int64_t classes = std::ssize(sizes);
  const int64_t count = std::accumulate(sizes.begin(), sizes.end(), int64_t{0}, checked_add);
  const Value x = rows_of(node), vectors = matrix_of(node, "support_vectors", count);
  const Value coefficients = reshape(reals_of(node, "coefficients"), {classes - 1, count});
  const KernelSums kernel_sums(node);
  Values shares;
  Ints of_first, of_second;
  for (int64_t a = 0, start = 0; a < classes; start += sizes[a++]) {
    shares.push_back(kernel_sums(x, slice(vectors, 0, start, start + sizes[a]),
                                 slice(coefficients, 1, start, start + sizes[a])));
    for (int64_t b = a + 1; b < classes; ++b) {
      of_first.push_back(a * (classes - 1) + b - 1);
      of_second.push_back(b * (classes - 1) + a);
    }
  }
  const Value all = concat(shares, 1);
  return plus_intercepts(gather(all, node.builder().integers(of_first), 1) +
                             gather(all, node.builder().integers(of_second), 1),
                         reals_of(node, "rho"));
}

// [rows, classes]
Value votes_of(Value margins, int64_t classes) {
  const Value wins = cast(greater(margins, 0), DType::float32);
  Ints contests;  // Those of each class, among the wins and then the losses.
  for (int64_t a = 0; a < classes; ++a) {
    for (int64_t b = 0; b < classes; ++b) {
      if (a < b) contests.push_back(pair_index(a, b, classes));
      if (a > b) contests.push_back(margins.extent(1) + pair_index(b, a, classes));
    }
  }
  const Value places = reshape(margins.builder().integers(contests), {classes, classes - 1});
  return reduce(Reduction::sum, gather(concat({wins, 1 - wins}, 1), places, 1), {2});
}

Results lower_classifier(const Call& node) {
  const Classes classes(node);
  const int64_t count = classes.count();
  const Ints sizes = node.integers("vectors_per_class");
  if (std::ranges::all_of(sizes, [](int64_t size) { return size == 0; })) {
    return classes.decide(plain_margins(node, count, 0));
  }
  if (count < 2 || std::ssize(sizes) != count || std::ranges::min(sizes) < 0 ||
      std::ssize(node.reals("rho")) != count * (count - 1) / 2) {
    invalid("vectors_per_class and rho do not fit its {} classes", count);
  }
  const Value margins = pair_margins(node, sizes);
  const Value labels = classes.best(votes_of(margins, count));
  const Transform transform = transform_of(node);
  if (node.reals("prob_a").empty()) {
    return {labels, transformed(count == 2 ? concat({-margins, margins}, 1) : margins, transform)};
  }
  constexpr float least_chance = 1e-7F;
  const Value chances = sigmoid(-(margins * reals_of(node, "prob_a") + reals_of(node, "prob_b")));
  const Value coupled =
      apply(CouplePairs{.classes = count}, {clamp(chances, least_chance, 1 - least_chance)});
  return {labels, classes.name_columns(transformed(coupled, transform))};
}

}  // namespace

Operators svm_operators() {
  // What a machine does not use, exporters write all the same.
  static constexpr Operator table[] = {
      {"SVMClassifier", lower_classifier, "kernel_* prob_* support_vectors"},
      {"SVMRegressor", lower_regressor, "kernel_* post_transform support_vectors"},
  };
  return table;
}

}  // namespace forerun::import::onnx
