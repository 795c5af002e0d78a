// MediaPipe's custom operators.
#include <cmath>
#include <cstring>

#include "graph/arithmetic.h"
#include "graph/arrange.h"
#include "graph/ops/spatial.h"
#include "import/common/ops/lookup.h"
#include "import/common/ops/sampling.h"
#include "import/tflite/operators.h"
#include "import/tflite/settings.h"

namespace forerun::import::tflite {
namespace {

// Options that are the bytes of a C struct.
struct PlainWindow {
  int32_t padding, stride_x, stride_y;

  op::Window window() const {
    if (padding != 1 && padding != 2) unsupported("padding {}", padding);
    return {{stride_y, stride_x}, {}, padding == 1 ? op::Window::same : op::Window::listed};
  }
};

struct PlainPool {
  PlainWindow steps;
  int32_t width, height, activation;
};

template <class Options>
Options plain_options(Operator& op) {
  Options options{};
  const auto bytes = op.custom_options();
  if (bytes.size() < sizeof options) invalid("the options are {} bytes long", bytes.size());
  std::memcpy(&options, bytes.data(), sizeof options);
  return options;
}

Values transpose_conv_with_bias(Operator& op) {
  return {apply(op::ConvTranspose{plain_options<PlainWindow>(op).window()},
                {op.real(0), transpose(op.weights(1), {1, 2, 3, 0}), op.bias(2)})};
}

// The options of a pooling whose windows tile the image.
PlainPool tiling(Operator& op) {
  const auto pool = plain_options<PlainPool>(op);
  if (pool.width < 1 || pool.height < 1) invalid("the window is {} by {}", pool.height, pool.width);
  if (pool.steps.stride_x != pool.width || pool.steps.stride_y != pool.height) {
    unsupported("strides of {} and {} for a window of {} by {}", pool.steps.stride_y,
                pool.steps.stride_x, pool.height, pool.width);
  }
  if (pool.activation != 0) unsupported("fused activation {}", pool.activation);
  const Value x = op.raw(0);
  if (x.rank() != 4 || !x.shape().slice(1, 4).is_static()) {
    unsupported("the input is {}, expected images of a fixed size", x.type());
  }
  return pool;
}

// Gives the largest of each window and its place in the window. That is a float, and a tenth more
// so that a cast cannot take it for the one before.
Values max_pool_with_places(Operator& op) {
  const PlainPool options = tiling(op);
  const op::Pool pool{op::Pool::max, {options.height, options.width}, options.steps.window()};
  const Value x = op.real(0);
  const WindowGeometry window = pool.geometry(x.shape());
  const WindowAxis &down = window[1], &across = window[2];
  const auto spare = [](const WindowAxis& axis) {
    return axis.output * axis.taps - axis.input - axis.pad_before;
  };
  Value tiles =
      pad(x, {0, down.pad_before, across.pad_before, 0}, {0, spare(down), spare(across), 0},
          op::Pad::constant, op.builder().scalar(x.dtype(), -INFINITY));
  tiles = reshape(tiles, {0, down.output, down.taps, across.output, across.taps, x.extent(3)});
  tiles = merge_axes(transpose(tiles, {0, 1, 3, 2, 4, 5}), 3, 5);
  return {apply(pool, {x}), cast(apply(op::ArgReduce{true, 3}, {tiles}), DType::float32) + 0.1};
}

// (x, places) Each element goes to its place in a window of zeros.
Values max_unpool(Operator& op) {
  const PlainPool pool = tiling(op);
  const Value x = op.real(0);
  const Value taps = count_up(op.builder().integers({int64_t{pool.height} * pool.width}));
  const Value chosen = equal(unsqueeze(map(Function::floor, op.real(1)), {2, 4}),
                             cast(reshape(taps, {pool.height, 1, pool.width, 1}), DType::float32));
  const Value tiles = select(chosen, unsqueeze(x, {2, 4}), 0);
  return {merge_axes(merge_axes(tiles, 3, 5), 1, 3)};
}

// (images, places [batch, height, width, x and y in pixels])
Values resample(Operator& op) {
  const Values positions{pick(op.real(1), -1, 1), pick(op.real(1), -1, 0)};
  return {sample(op.real(0), positions, Filter::linear, Border::zeros)};
}

// The next three crop a face's features by its landmarks. Their matrices are 4 by 4.

void expect_second_version(Operator& op) {
  const int version =
      op.subgraph().session().file.model().kinds()->Get(op.record().kind())->version();
  if (version != 2) unsupported("version {}, expected 2", version);
}

// One row of a matrix times (x, y, 0, 1).
Value transformed(Value matrix, int64_t row, Value x, Value y) {
  const Value own = pick(reshape(matrix, {4, 4}), 0, row);
  return x * pick(own, 0, 0) + y * pick(own, 0, 1) + pick(own, 0, 3);
}

// (landmarks [1, n, 3]) The matrix from the pixels of a crop to those of the image. The crop is the
// box around some landmarks, turned so that the line between two has a given angle.
Values crop_matrix(Operator& op) {
  expect_second_version(op);
  Builder& builder = op.builder();
  const Settings settings(op.custom_options());
  const Value points = reshape(op.real(0), Ints{-1, 3});
  const auto chosen = [&](const Ints& indices) {
    return apply(op::Gather{.allow_negative = false}, {points, builder.integers(indices)});
  };
  const Value line = squeeze(chosen({settings.count("right_rotation_idx", 0)}) -
                                 chosen({settings.count("left_rotation_idx", 0)}),
                             {0});

  const Value angle = settings.real("target_rotation_radians", 0) -
                      map(Function::atan2, pick(line, 0, 1), pick(line, 0, 0));
  const Value cosine = map(Function::cos, angle), sine = map(Function::sin, angle);
  const Value back = reshape(stack({cosine, sine, -sine, cosine}, 0), {2, 2});

  const Value turned = matmul(slice(chosen(settings.integers("subset_idxs")), 1, 0, 2), back);
  const Value least = reduce(Reduction::min, turned, {0}),
              most = reduce(Reduction::max, turned, {0});
  const auto pair = [&](float x, float y) {
    return builder.constant(Tensor::of<float>({2}, {x, y}));
  };
  const Value size = (most - least) * pair(settings.real("scale_x"), settings.real("scale_y"));
  const Value pixels = pair(static_cast<float>(settings.count("output_width")),
                            static_cast<float>(settings.count("output_height")));
  const Value corner = matmul(back, unsqueeze((least + most - size) * 0.5, {1}));
  const Value upper = concat({pad(back * (size / pixels), {0, 0}, {0, 1}), corner}, 1);
  const Value lower = builder.constant(Tensor::of<float>({2, 4}, {0, 0, 1, 0, 0, 0, 0, 1}));
  return {unsqueeze(concat({upper, lower}, 0), {0})};
}

// (image, matrix) The matrix maps the centres of pixels. Beyond the outermost centres lie zeros.
Values crop_image(Operator& op) {
  expect_second_version(op);
  const Settings settings(op.custom_options());
  const auto centres = [&](const char* key) {
    return cast(count_up(op.builder().integers({settings.count(key)})), DType::float32) + 0.5;
  };
  const Value image = op.real(0), x = centres("output_width"),
              y = unsqueeze(centres("output_height"), {0, 2});
  const Values positions{transformed(op.real(1), 1, x, y) - 0.5,
                         transformed(op.real(1), 0, x, y) - 0.5};
  const auto within = [&](int64_t axis) {
    const Value last = cast(extent_of(image, axis + 1), DType::float32) - 1;
    return greater_equal(positions[axis], 0) & less_equal(positions[axis], last);
  };
  return {select(unsqueeze(within(0) & within(1), {3}),
                 sample(image, positions, Filter::linear, Border::edge), 0)};
}

// (landmarks [1, n, 2 or 3], matrix) A third coordinate stays as it is.
Values transform_landmarks(Operator& op) {
  expect_second_version(op);
  const Value points = op.real(0), x = slice(points, -1, 0, 1), y = slice(points, -1, 1, 2);
  return {concat({transformed(op.real(1), 0, x, y), transformed(op.real(1), 1, x, y),
                  slice(points, -1, 2, to_end)},
                 -1)};
}

}  // namespace

std::span<const Row> mediapipe_operators() {
  static constexpr Row table[] = {
      {"Convolution2DTransposeBias", transpose_conv_with_bias},
      {"Landmarks2TransformMatrix", crop_matrix},
      {"MaxPoolingWithArgmax2D", max_pool_with_places},
      {"MaxUnpooling2D", max_unpool},
      {"Resampler", resample},
      {"TransformLandmarks", transform_landmarks},
      {"TransformTensorBilinear", crop_image},
  };
  return table;
}

}  // namespace forerun::import::tflite
