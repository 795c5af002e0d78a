// The operators of tf.image on colours and on the geometry of pictures.
#include "import/common/ops/lookup.h"
#include "import/common/ops/sampling.h"
#include "import/tensorflow/call.h"

namespace forerun::import::tensorflow {
namespace {

struct Hsv {
  Value hue, saturation, value;  // Each is [..., 1].
};

Value channel(Value x, int64_t index) { return slice(x, -1, index, index + 1); }

Hsv to_hsv(Value rgb) {
  const Value red = channel(rgb, 0), green = channel(rgb, 1), blue = channel(rgb, 2);
  const Value value = maximum(maximum(red, green), blue);
  const Value range = value - minimum(minimum(red, green), blue);
  const Value sixths =
      select(equal(red, value), (green - blue) / range,
             select(equal(green, value), (blue - red) / range + 2, (red - green) / range + 4));
  const Value hue = select(greater(range, 0), sixths / 6, 0);
  return {select(less(hue, 0), hue + 1, hue), select(greater(value, 0), range / value, 0), value};
}

// The colours of a hue at full saturation, each from 0 to 1.
Value pure_colours(Value hue) {
  const auto distance = [&](double sixths) { return map(Function::abs, hue * 6 - sixths); };
  return clamp(concat({distance(3) - 1, 2 - distance(2), 2 - distance(4)}, -1), 0, 1);
}

Value to_rgb(const Hsv& colour) {
  return (1 - colour.saturation + colour.saturation * pure_colours(colour.hue)) * colour.value;
}

Value convert_to_hsv(const Call& in) {
  const auto [hue, saturation, value] = to_hsv(in[0]);
  return concat({hue, saturation, value}, -1);
}

// Keeps the least and the largest channel, even where they are negative.
Value adjust_hue(const Call& in) {
  const Hsv colour = to_hsv(in[0]);
  const Value hue = map(Function::modulo, colour.hue + cast(in[1], in[0].dtype()), 1);
  const Value least = reduce(Reduction::min, in[0], {-1}, true);
  return least + (colour.value - least) * pure_colours(hue);
}

Value adjust_saturation(const Call& in) {
  Hsv colour = to_hsv(in[0]);
  colour.saturation = clamp(colour.saturation * cast(in[1], in[0].dtype()), 0, 1);
  return to_rgb(colour);
}

Value adjust_contrast(const Call& in) {
  const Value mean = reduce(Reduction::mean, in[0], {-3, -2}, true);
  return (in[0] - mean) * cast(in[1], in[0].dtype()) + mean;
}

// Brings a coordinate into an axis of `length` pixels, unless the mode is CONSTANT.
Value confine(Value place, Value length, std::string_view mode) {
  if (mode == "CONSTANT") return place;
  const Value last = length - 1;
  if (mode == "REFLECT") {
    const Value turned = map(Function::modulo, maximum(maximum(place, -place - 1), 0), length * 2);
    place = select(less(turned, length), turned, length * 2 - turned - 1);
  } else if (mode == "WRAP") {
    const Value laps = map(Function::floor, map(Function::abs, place) / maximum(last, 1));
    place = select(less(place, 0), place + length * (laps + 1),
                   select(greater(place, last), place - length * laps, place));
  }
  return minimum(maximum(place, 0), last);
}

// (pictures, transforms [1 or batch, 8], size, fill?) A transform maps each place of the result to
// one in the picture. It is a 3x3 matrix on (x, y, 1), without its last element, which is 1.
Value transform(const Call& in) {
  const bool nearest = in.one_of("interpolation", {"BILINEAR", "NEAREST"}) == "NEAREST";
  const std::string_view mode = in.one_of("fill_mode", {"CONSTANT", "REFLECT", "WRAP", "NEAREST"});
  const Value pictures = refine(as_float(in[0]), Ints(4, -1));
  const Value matrices = broadcast(in[1], concat({extent_of(pictures, 0), extent_of(in[1], 1)}, 0));
  const auto term = [&](int64_t index) { return unsqueeze(pick(matrices, 1, index), {1, 2}); };
  const Value x = as_float(count_up(pick(in[2], 0, 1)));
  const Value y = unsqueeze(as_float(count_up(pick(in[2], 0, 0))), {1});
  const Value depth = term(6) * x + term(7) * y + 1;

  const auto place = [&](int64_t first, int64_t axis) {
    const Value exact = (term(first) * x + term(first + 1) * y + term(first + 2)) / depth;
    const Value inside = confine(exact, as_float(extent_of(pictures, axis)), mode);
    const Value whole =
        map(Function::sign, inside) * map(Function::floor, map(Function::abs, inside) + 0.5);
    return select(equal(depth, 0), -2, nearest ? whole : inside);
  };
  const auto read = [&, places = Values{place(3, 1), place(0, 2)}](Value image) {
    return sample(image, places, nearest ? Filter::nearest : Filter::linear, Border::zeros);
  };
  Value result = read(pictures);
  if (in.size() > 3 && in[3].number() != 0) {
    result = result + (1 - read(full_like(channel(pictures, 0), 1))) * as_float(in[3]);
  }
  return cast(result, in[0].dtype());
}

}  // namespace

Operators image_operators() {
  static constexpr Operator operators[] = {
      {"AdjustContrastv2", adjust_contrast},
      {"AdjustHue", adjust_hue},
      {"AdjustSaturation", adjust_saturation},
      {"HSVToRGB",
       [](const Call& in) {
         return to_rgb({channel(in[0], 0), channel(in[0], 1), channel(in[0], 2)});
       }},
      {"ImageProjectiveTransformV2", transform},
      {"ImageProjectiveTransformV3", transform},
      {"RGBToHSV", convert_to_hsv},
  };
  return operators;
}

}  // namespace forerun::import::tensorflow
