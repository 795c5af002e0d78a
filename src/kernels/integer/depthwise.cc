#include "kernels/integer/depthwise.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "core/sizes.h"
#include "kernels/cost.h"
#include "kernels/integer/features.h"

namespace forerun::kernels {
namespace {

// The tap that byte `slot` of the quads takes, or -1.
int64_t tap_of(const DepthwiseLayer& layer, int64_t slot, int64_t taps) {
  if (layer.slides) return slot % 4 == 3 ? -1 : slot / 4 * 3 + slot % 4;
  return slot < taps ? slot : -1;
}

// One lane of each vector of a record, for each channel.
std::vector<uint32_t> channel_lanes(const DepthwiseLayer& layer, const ByteFilter& filter,
                                    std::span<const float> bias) {
  const int64_t taps = filter.depth(), late_field = 3 + layer.quads * layer.terms;
  const int64_t fields = late_field + (layer.rounds_late ? Rounding::late_fields : 0);
  const auto* known = std::get_if<DepthwiseLayer::Quantized>(&layer.form);
  const uint8_t flip = filter.flip();
  const bool has_dot = integer_features().dot;
  std::vector<uint32_t> lanes(layer.channels * fields);
  const auto* weights = static_cast<const uint8_t*>(filter.values.data());
  for (int64_t channel = 0; channel < layer.channels; ++channel, weights += taps) {
    uint32_t* own = &lanes[channel * fields];
    const int shift = 128 - filter.zeros[channel];
    int64_t sum = 0;
    for (int64_t slot = 0; slot < 4 * layer.quads; ++slot) {
      const int64_t tap = tap_of(layer, slot, taps);
      if (tap < 0) continue;
      const uint8_t weight = weights[tap] ^ flip;
      uint32_t* quad = own + 3 + slot / 4 * layer.terms;
      const int whole = static_cast<int8_t>(weight) + shift;
      sum += whole;
      if (!has_dot) {
        quad[slot % 4 / 2] |= uint32_t{static_cast<uint16_t>(whole)} << slot % 2 * 16;
        continue;
      }
      quad[0] |= uint32_t{weight} << slot % 4 * 8;
      if (layer.terms == 2) quad[1] |= uint32_t{static_cast<uint8_t>(shift)} << slot % 4 * 8;
    }
    if (has_dot && shift > 127) return {};
    float scale = filter.scales[channel], offset = bias.empty() ? 0 : bias[channel];
    int64_t start = -sum;
    if (known != nullptr) {
      const QuantParams& x = known->x.of(channel);
      scale *= x.scale;
      const SplitBias split(offset, scale);
      start = split.units - (x.zero - integer_features().dot_offset) * sum;
      offset = split.rest;
      if (layer.rounds_late) {
        std::ranges::transform(known->result.late_numbers(channel), own + late_field,
                               [](float number) { return std::bit_cast<uint32_t>(number); });
      } else {
        scale /= known->result.levels.of(channel).scale;
        offset /= known->result.levels.of(channel).scale;
      }
      if (!may_round(taps, scale, offset)) return {};
    }
    own[0] = std::bit_cast<uint32_t>(scale);
    own[1] = std::bit_cast<uint32_t>(offset);
    own[2] = static_cast<uint32_t>(start);
  }
  return lanes;
}

}  // namespace

std::shared_ptr<const DepthwiseLayer> DepthwiseLayer::make(const ByteFilter& filter,
                                                           const WindowGeometry& window,
                                                           std::span<const float> bias,
                                                           const Form& form, TakeMemory take) {
  const int64_t width = integer_features().vector_bytes, channels = filter.outputs();
  DepthwiseLayer layer{channels, form};
  const auto* known = std::get_if<Quantized>(&form);
  layer.rounds_late = known != nullptr && !known->result.is_direct();
  const bool has_dot = integer_features().dot;
  layer.terms = has_dot && filter.is_symmetric() ? 1 : 2;
  layer.slides = (layer.terms == 1 || !has_dot) && window[1].taps == 3 && window[2].taps == 3 &&
                 window[1].dilation == 1 && window[1].stride <= 2;
  layer.quads = layer.slides ? 3 : divide_up(filter.depth(), 4);
  const std::vector<uint32_t> lanes = channel_lanes(layer, filter, bias);
  if (lanes.empty()) return nullptr;

  const int64_t fields = std::ssize(lanes) / channels;
  layer.period = channels >= width ? channels : std::lcm(channels, width);
  const auto has_own_zero = [&](const QuantParams& x) { return x.zero != known->x[0].zero; };
  if (known != nullptr && std::ranges::any_of(known->x, has_own_zero)) {
    for (int64_t at = 0; at < layer.period + width; ++at)
      layer.x_zeros.push_back(known->x[at % channels].zero);
  }
  layer.record_bytes = fields * 4 * width;
  layer.records = take(divide_up(layer.period, width) * layer.record_bytes);
  auto* record = reinterpret_cast<uint32_t*>(layer.records.get());
  for (int64_t start = 0; start < layer.period; start += width, record += fields * width) {
    int64_t channel = std::min(start, layer.period - width) % channels;
    for (int64_t byte = 0; byte < width; ++byte) {
      const int64_t lane = byte % 16 / 4 * (width / 4) + byte / 16 * 4 + byte % 4;
      for (int64_t field = 0; field < fields; ++field) {
        record[field * width + lane] = lanes[channel * fields + field];
      }
      if (++channel == channels) channel = 0;
    }
  }
  return std::make_shared<const DepthwiseLayer>(std::move(layer));
}

IntegerDepthwise::IntegerDepthwise(std::shared_ptr<const DepthwiseLayer> layer, int64_t images,
                                   const WindowGeometry& window, DType x, DType y, Workers workers)
    : layer_(std::move(layer)),
      images_(images),
      strip_(window, layer_->channels, true),
      x_(x),
      y_(y),
      strip_rows_(16),
      parts_(workers.parts_for(images * strip_.y.output,
                               strip_.x.output * layer_->channels * (layer_->quads + 1) / 4)) {
  const bool whole_vectors = layer_->channels >= integer_features().vector_bytes;
  if (layer_->slides && whole_vectors && flip_of(x) == 0) return;
  for (int64_t slot = 0; slot < 4 * layer_->quads; ++slot) {
    const int64_t tap = std::max<int64_t>(tap_of(*layer_, slot, window.taps()), 0);
    taps_.push_back(strip_.offset(tap / strip_.x.taps, tap % strip_.x.taps));
  }
  const int64_t l1_share = level1_block();
  strip_rows_ = std::max({l1_share / strip_.pitch / strip_.y.stride, strip_.y.span(), int64_t{7}});
  part_bytes_ = strip_.bytes_for(strip_.rows_for(std::min(strip_rows_, strip_.y.output)));
}

void IntegerDepthwise::run_pixels(const IntegerOperands& memory, Interval pixels, int part) const {
  const int64_t height = strip_.y.output, width = strip_.x.output, channels = layer_->channels;
  auto* const copy = reinterpret_cast<uint8_t*>(memory.scratch + part * part_bytes_);
  const auto* known = std::get_if<DepthwiseLayer::Quantized>(&layer_->form);
  for (int64_t row = pixels.begin / width, end = pixels.end / width; row < end;) {
    const int64_t first = row % height, rest = std::min(end - row, height - first);
    const int64_t rows = rest <= strip_rows_ ? rest : divide_up(rest, divide_up(rest, strip_rows_));
    const uint8_t* image = memory.x + row / height * strip_.y.input * strip_.x.input * channels;
    const ZeroLevels zeros{known != nullptr ? known->x[0].zero : memory.x_zeros[row / height],
                           layer_->x_zeros.empty() ? nullptr : layer_->x_zeros.data()};
    if (!taps_.empty()) {
      strip_.fill(image, flip_of(x_), zeros, first * strip_.y.stride, strip_.rows_for(rows), copy);
    }
    run_depthwise(
        {*layer_, strip_, taps_.empty() ? image : copy, taps_.empty() ? nullptr : taps_.data(),
         first, rows, zeros, known != nullptr ? 1 : memory.x_scales[row / height],
         static_cast<std::byte*>(memory.y) + row * width * channels * size_of(y_), flip_of(y_)});
    row += rows;
  }
}

void IntegerDepthwise::operator()(const IntegerOperands& memory) const {
  const int64_t rows = images_ * strip_.y.output, width = strip_.x.output;
  if (parts_ == 1) return run_pixels(memory, {0, rows * width});
  Workers::run_parts(parts_, [&](int part) {
    run_pixels(memory, {rows * part / parts_ * width, rows * (part + 1) / parts_ * width}, part);
  });
}

}  // namespace forerun::kernels
