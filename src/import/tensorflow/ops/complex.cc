// Complex tensors, as speech graphs make them between a Fourier transform and its magnitude.
#include <algorithm>
#include <numeric>

#include "graph/control_flow.h"
#include "import/common/ops/fourier.h"
#include "import/tensorflow/call.h"
#include "import/tensorflow/messages.h"
#include "import/tensorflow/session.h"

namespace forerun::import::tensorflow {
namespace {

// The parts of an input, which may be real.
Complex complex_of(Session& session, const Item& item) {
  if (item.imaginary) return {item.value, item.imaginary};
  const Value real = session.tensor(item);
  return {real, full_like(real, 0)};
}

Complex product(const Complex& a, const Complex& b) {
  return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
}

Complex conjugate(const Complex& x) { return {x.real, -x.imaginary}; }
Value energy(const Complex& x) { return x.real * x.real + x.imaginary * x.imaginary; }

// A lowering that is given the parts of the first input, and the second input if there is one.
template <Complex (*lower)(const Complex&, Value)>
Items on_parts(Session& session, const NodeDef& node, const Items& inputs) {
  return session.guarded(node, inputs, [&] {
    const Complex result = lower(complex_of(session, input(inputs, 0)),
                                 inputs.size() > 1 ? session.tensor(inputs[1]) : Value());
    return Items{{result.real, result.imaginary}};
  });
}

Complex from_parts(const Complex& x, Value imaginary) {
  return {broadcast(x.real, shape_of(imaginary)), broadcast(imaginary, shape_of(x.real))};
}
Complex real_part(const Complex& x, Value /*none*/) { return {x.real}; }
Complex imaginary_part(const Complex& x, Value /*none*/) { return {x.imaginary}; }
Complex magnitude(const Complex& x, Value /*none*/) { return {map(Function::sqrt, energy(x))}; }
Complex angle(const Complex& x, Value /*none*/) {
  return {map(Function::atan2, x.imaginary, x.real)};
}
Complex mirror(const Complex& x, Value /*none*/) { return conjugate(x); }

Complex swap_last(const Complex& x, int64_t axis) {
  if (axis == -1) return x;
  Ints order(x.real.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order.back(), order[normalize_axis(axis, x.real.rank())]);
  return {transpose(x.real, order), transpose(x.imaginary, order)};
}

enum class Transform : uint8_t { forward, inverse, of_real, to_real };

// Along as many of the last axes as there are lengths. The real side is that of the last axis.
Complex transform_axes(Transform kind, Complex x, const Ints& lengths) {
  const bool inverse = kind == Transform::inverse || kind == Transform::to_real;
  const int64_t last = lengths.back();
  if (kind != Transform::to_real) {
    x = kind == Transform::of_real ? fourier({x.real}, last, last / 2 + 1)
                                   : fourier(x, last, last, inverse);
  }
  for (int64_t axis = -std::ssize(lengths); axis < -1; ++axis) {
    const int64_t length = lengths.end()[axis];
    x = swap_last(fourier(swap_last(x, axis), length, length, inverse), axis);
  }
  return kind == Transform::to_real ? Complex{inverse_real_fourier(x, last)} : x;
}

// Only the transforms with a real side are given their lengths.
template <Transform kind, int64_t axes>
Complex fourier_of(const Complex& x, Value lengths) {
  const auto expand = [](const Values& known) {
    const Ints sizes = known[2].integers();
    if (std::ssize(sizes) != axes) invalid("the lengths are {}", list_text(sizes));
    const Complex y = transform_axes(kind, {known[0], known[1]}, sizes);
    return y.imaginary ? Values{y.real, y.imaginary} : Values{y.real};
  };
  if (!lengths) lengths = extents_of(x.real, -axes);
  const Types types(kind == Transform::to_real ? 1 : 2, {x.real.dtype()});
  const Values y = defer({x.real, x.imaginary}, {lengths}, types, expand);
  return {y[0], y.size() > 1 ? y[1] : Value()};
}

// The operators that treat the two parts alike and apart, and those that look at the shape alone.
constexpr std::string_view linear[] = {
    "Add",          "AddN",     "AddV2", "BroadcastTo", "ConcatV2",  "EnsureShape", "ExpandDims",
    "GatherV2",     "Mean",     "Neg",   "Pack",        "Pad",       "Reshape",     "Roll",
    "ReverseV2",    "SelectV2", "Slice", "Split",       "SplitV",    "Squeeze",     "StopGradient",
    "StridedSlice", "Sub",      "Sum",   "Tile",        "Transpose", "Unpack",      "ZerosLike"};
constexpr std::string_view measuring[] = {"Rank", "Shape", "Size"};

bool is_among(std::span<const std::string_view> types, std::string_view type) {
  return std::find(types.begin(), types.end(), type) != types.end();
}

Complex convert_complex(const NodeDef& node, const Complex& x) {
  const int64_t code = node.attribute("DstT").integer(attribute_field::type);
  if (code != complex64_code && code != complex128_code) return {cast(x.real, read_dtype(code))};
  const DType dtype = code == complex64_code ? DType::float32 : DType::float64;
  return {cast(x.real, dtype), cast(x.imaginary, dtype)};
}

Complex compute(Session& session, const NodeDef& node, const Items& inputs) {
  const Complex x = complex_of(session, input(inputs, 0));
  if (node.op == "Cast") return convert_complex(node, x);
  if (node.op == "Square") return product(x, x);
  if (node.op == "Exp") {
    const Value length = map(Function::exp, x.real);
    return {length * map(Function::cos, x.imaginary), length * map(Function::sin, x.imaginary)};
  }
  if (node.op == "Mul") return product(x, complex_of(session, input(inputs, 1)));
  if (node.op != "RealDiv" && node.op != "Div")
    unsupported("complex numbers are not supported here");
  const Complex divisor = complex_of(session, input(inputs, 1));
  const Complex scaled = product(x, conjugate(divisor));
  return {scaled.real / energy(divisor), scaled.imaginary / energy(divisor)};
}

}  // namespace

ItemOperators complex_operators() {
  static constexpr ItemOperator operators[] = {
      {"Angle", on_parts<angle>},
      {"Complex", on_parts<from_parts>},
      {"ComplexAbs", on_parts<magnitude>},
      {"Conj", on_parts<mirror>},
      {"Imag", on_parts<imaginary_part>},
      {"Real", on_parts<real_part>},

      {"FFT", on_parts<fourier_of<Transform::forward, 1>>},
      {"FFT2D", on_parts<fourier_of<Transform::forward, 2>>},
      {"FFT3D", on_parts<fourier_of<Transform::forward, 3>>},
      {"IFFT", on_parts<fourier_of<Transform::inverse, 1>>},
      {"IFFT2D", on_parts<fourier_of<Transform::inverse, 2>>},
      {"IFFT3D", on_parts<fourier_of<Transform::inverse, 3>>},
      {"IRFFT", on_parts<fourier_of<Transform::to_real, 1>>},
      {"IRFFT2D", on_parts<fourier_of<Transform::to_real, 2>>},
      {"IRFFT3D", on_parts<fourier_of<Transform::to_real, 3>>},
      {"RFFT", on_parts<fourier_of<Transform::of_real, 1>>},
      {"RFFT2D", on_parts<fourier_of<Transform::of_real, 2>>},
      {"RFFT3D", on_parts<fourier_of<Transform::of_real, 3>>},
  };
  return operators;
}

Items lower_on_complex(Session& session, const NodeDef& node, const Items& inputs) {
  if (!is_among(linear, node.op) && !is_among(measuring, node.op)) {
    const Complex result = compute(session, node, inputs);
    return {{result.real, result.imaginary}};
  }
  const auto lower = [&](Value Item::*part) {
    Values operands;
    for (const Item& item : inputs)
      operands.push_back(item.imaginary ? item.*part : session.tensor(item));
    return lower_node(node.op, node.attributes(), operands);
  };
  const Values reals = lower(&Item::value);
  if (is_among(measuring, node.op)) return {{reals[0]}};
  const Values imaginaries = lower(&Item::imaginary);
  Items results;
  for (size_t index = 0; index < reals.size(); ++index) {
    results.push_back({reals[index], imaginaries.at(index)});
  }
  return results;
}

}  // namespace forerun::import::tensorflow
