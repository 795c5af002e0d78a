// The nodes of `keras.ops` that slide a window over pictures or signals.
#include "graph/ops/spatial.h"
#include "import/common/ops/fourier.h"
#include "import/keras/layers/operations.h"
#include "import/tensorflow/operators.h"

namespace forerun::import::keras {
namespace {

bool pads_to_same(const Call& call) {
  const std::string padding = lower_case(call.config["padding"].text("valid"));
  if (padding != "same" && padding != "valid") call.config["padding"].expected("valid or same");
  return padding == "same";
}

template <op::Pool::Kind Kind>
Results pooled(Call& call) {
  const Value x = call.channels_last(call.x());
  if (x.rank() < 3) invalid("the input is {}, expected rank 3 at least", x.type());
  op::Pool pool{Kind, call.config.at("pool_size").counts(x.rank() - 2)};
  const Config& strides = call.config["strides"];
  pool.window.strides = strides ? strides.counts(pool.taps.size()) : pool.taps;
  if (pads_to_same(call)) pool.window.padding = op::Window::same;
  return call.channels_restored(apply(pool, {x}));
}

// Keras orders a patch's elements by row, column and channel, whichever way the channels lie.
Results patches(Call& call) {
  const auto per_axis = [&](const Config& given) {
    const Ints two = given.counts(2);
    return Ints{1, two[0], two[1], 1};
  };
  const Config &size = call.config.at("size"), &strides = call.config["strides"];
  return call.channels_restored(
      tensorflow::lower_operator("ExtractImagePatches",
                                 {{"ksizes", per_axis(size)},
                                  {"strides", per_axis(strides ? strides : size)},
                                  {"rates", per_axis(call.config["dilation_rate"])},
                                  {"padding", std::string(pads_to_same(call) ? "SAME" : "VALID")}},
                                 {call.channels_last(call.input().value)})[0]);
}

Results sequences(Call& call) {
  const auto step = static_cast<double>(call.config.at("sequence_stride").count());
  return frames_of(call.input().value, call.input().value.rank() - 1,
                   call.config.at("sequence_length").count(),
                   call.builder().scalar(DType::int64, step));
}

Results real_transform(Call& call) {
  const Config& given = call.config["fft_length"];
  const int64_t length = given ? given.count() : call.x().extent(-1);
  if (length == Shape::free) unsupported("the length of {} is not known", call.x().type());
  const auto [real, imaginary] = fourier({call.x()}, length, length / 2 + 1);
  return Values{real, imaginary};
}

Results differences(Call& call) {
  constexpr int64_t highest_order = 64;
  const int64_t axis = call.config["axis"].integer(-1), order = call.config["n"].integer(1);
  if (order > highest_order) call.config["n"].refuse();
  Value x = call.input().value;
  for (int64_t done = 0; done < order; ++done) {
    const Value later = slice(x, axis, 1, to_end), earlier = slice(x, axis, 0, -1);
    x = x.dtype() == DType::boolean ? not_equal(later, earlier) : later - earlier;
  }
  return x;
}

}  // namespace

LayerKinds window_operations() {
  static constexpr LayerKind kinds[] = {
      {"AveragePool", pooled<op::Pool::average>},
      {"Diff", differences},
      {"ExtractPatches", patches, 4},
      {"ExtractSequences", sequences},
      {"MaxPool", pooled<op::Pool::max>},
      {"RFFT", real_transform},
  };
  return kinds;
}

}  // namespace forerun::import::keras
