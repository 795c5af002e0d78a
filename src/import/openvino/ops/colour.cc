// A camera's YUV frames as RGB, which OpenVINO's preprocessing saves into a model. All tensors have
// their channels last.
#include "import/openvino/operators.h"

namespace forerun::import::openvino {
namespace {

enum class Planes : uint8_t { nv12, i420 };

// The brightness [batch, height, width, 1], and U and V at half the size, [..., 2].
template <Planes Form>
std::pair<Value, Value> read_planes(const Call& call) {
  if (call.operands().size() > 1) {
    return {call[0], Form == Planes::nv12 ? call[1] : concat({call[1], call[2]}, -1)};
  }
  Builder& builder = call.builder();
  const Value frame = call[0], half_height = extent_of(frame, 1) / 3;
  const Value batch = extent_of(frame, 0), half_width = extent_of(frame, 2) / 2;
  const Value rest = slice(frame, 1, half_height * 2, builder.integers({to_end}));
  const Value two = builder.integers({2});
  return {slice(frame, 1, builder.integers({0}), half_height * 2),
          Form == Planes::nv12
              ? reshape(rest, concat({batch, half_height, half_width, two}, 0))
              : to_channels_last(reshape(rest, concat({batch, two, half_height, half_width}, 0)))};
}

// By BT.601, for the limited range of video.
template <Planes Form, bool BlueFirst>
Value to_colours(const Call& call) {
  Builder& builder = call.builder();
  const auto [brightness, tints] = read_planes<Form>(call);
  const Value light = (cast(brightness, DType::float32) - 16) * 1.164;
  Value weights =
      builder.constant(Tensor::of<float>({2, 3}, {0, -0.391F, 2.018F, 1.596F, -0.813F, 0}));
  if (BlueFirst) weights = reverse(weights, 1);
  // Each tint serves a block of 2 x 2 pixels.
  const Value shifts = unsqueeze(matmul(cast(tints, DType::float32) - 128, weights), {2, 4});
  const Value blocks = split_axis(split_axis(light, 2, {-1, 2}), 1, {-1, 2}) + shifts;
  const Value colours = clamp(merge_axes(merge_axes(blocks, 3, 5), 1, 3), 0, 255);
  return is_float(call[0].dtype()) ? colours : cast(colours + 0.5, call[0].dtype());
}

}  // namespace

Operators colour_operators() {
  static constexpr Operator table[] = {
      {"I420toBGR", to_colours<Planes::i420, true>},
      {"I420toRGB", to_colours<Planes::i420, false>},
      {"NV12toBGR", to_colours<Planes::nv12, true>},
      {"NV12toRGB", to_colours<Planes::nv12, false>},
  };
  return table;
}

}  // namespace forerun::import::openvino
