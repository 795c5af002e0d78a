#include "kernels/integer/convolution.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fail.h"
#include "core/sizes.h"
#include "kernels/cost.h"
#include "kernels/elementwise/activation.h"
#include "kernels/integer/features.h"
#include "kernels/integer/large_quads.h"
#include "platform/memory.h"

namespace forerun::kernels {
namespace {

// From the first tap to the last that reads the input for one of some outputs. Never empty.
Interval reaching(const WindowAxis& axis, Interval outputs) {
  const auto place = [&](int64_t output, int64_t tap) {
    return output * axis.stride + tap * axis.dilation - axis.pad_before;
  };
  Interval taps{0, axis.taps};
  while (taps.end - taps.begin > 1 && place(outputs.end - 1, taps.begin) < 0) ++taps.begin;
  while (taps.end - taps.begin > 1 && place(outputs.begin, taps.end - 1) >= axis.input) --taps.end;
  return taps;
}

}  // namespace

IntegerLayer::IntegerLayer(std::shared_ptr<const PackedFilter> packed,
                           const std::optional<QuantParams>& x, std::span<const float> bias)
    : filter(std::move(packed)),
      x_zero(x ? x->zero : 0),
      start(filter->sums.size()),
      scales(filter->scales),
      biases(bias.begin(), bias.end()) {
  biases.resize(scales.size());
  if (!x) return;
  const int64_t zero = x->zero - integer_features().dot_offset;
  for (size_t output = 0; output < scales.size(); ++output) {
    scales[output] *= x->scale;
    const SplitBias split(biases[output], scales[output]);
    start[output] = static_cast<int32_t>(split.units - zero * filter->sums[output]);
    biases[output] = split.rest;
  }
}

void IntegerLayer::quantize(const Rounding& rounding) {
  const int64_t room = std::ssize(scales);
  activation = rounding.activation;
  levels = rounding.levels[0];
  if (adds_floats || !rounding.is_direct()) {
    late.resize(Rounding::late_fields * room);
    for (int64_t output = 0; output < filter->outputs; ++output) {
      const auto numbers = rounding.late_numbers(output);
      for (int field = 0; field < Rounding::late_fields; ++field)
        late[field * room + output] = numbers[field];
    }
    return;
  }
  for (int64_t output = 0; output < filter->outputs; ++output) {
    scales[output] /= rounding.levels.of(output).scale;
    biases[output] /= rounding.levels.of(output).scale;
    may_overflow |= !may_round(filter->depth, scales[output], biases[output]);
  }
}

bool IntegerLayer::add_residual(const QuantParams& residual, const ResultQuantParams& result,
                                bool in_fixed_point) {
  constexpr float largest_gain = 64;
  const float gain = levels ? levels->scale / result.scale : 1;
  const float residual_gain = residual.scale / result.scale;
  if (sum || adds_floats || !late.empty() || gain > largest_gain || residual_gain > largest_gain)
    return false;
  const float offset = -residual_gain * static_cast<float>(residual.zero);
  if (levels) {
    sum = {static_cast<float>(levels->lowest - levels->zero),
           static_cast<float>(levels->highest - levels->zero),
           true,
           gain,
           residual_gain,
           offset};
    if (in_fixed_point) sum->fixed = FixedSum::of({levels->scale}, residual, result.scale);
    levels = result;
  } else {
    quantize({{result}});
    sum = {-1e6, 1e6, false, gain, residual_gain, offset};
  }
  return true;
}

PanelJob IntegerLayer::job(int64_t group, PanelLayout::Panel panel, DType y, DType residual) const {
  const int64_t column = group * filter->layout.columns() + panel.first;
  return {.weights = filter->at(filter->offset(group, panel)),
          .quad_count = filter->quads(),
          .excess = filter->excess_of(group, panel),
          .columns = panel.columns,
          .start = &start[column],
          .shifts = filter->shifts.empty() ? nullptr : &filter->shifts[column],
          .column_sums = &filter->sums[column],
          .zero_offset = integer_features().dot_offset,
          .scales = &scales[column],
          .biases = &biases[column],
          .dtype = y,
          .y_stride = filter->outputs,
          .adds_floats = adds_floats,
          .activation = activation,
          .late = late.empty() ? nullptr : &late[column],
          .late_stride = std::ssize(scales),
          .levels = levels.value_or(ResultQuantParams()),
          .may_overflow = may_overflow,
          .sum = sum ? &*sum : nullptr,
          .residual_flip = flip_of(residual)};
}

IntegerConvolution::IntegerConvolution(std::shared_ptr<const IntegerLayer> layer,
                                       const Sizes& sizes, Workers workers)
    : layer_(std::move(layer)),
      filter_(*layer_->filter),
      sizes_(sizes),
      channels_(filter_.depth / sizes.window.taps() * filter_.groups) {
  plan_reads();
  plan_panels();
  plan_bands();
  plan_parts(workers);
}

void IntegerConvolution::plan_panels() {
  const PanelLayout& layout = filter_.layout;
  for (int64_t index = 0; index < filter_.groups * layout.panels(); ++index) {
    const int64_t group = index / layout.panels();
    const PanelLayout::Panel panel = layout.panel(index % layout.panels());
    PanelJob job = layer_->job(group, panel, sizes_.y, sizes_.residual);
    job.row_step = sizes_.run_time_levels > sizes_.images ? 1 : 0;
    panels_.push_back({job, panel_kernel(vectors_of(panel), filter_.products()),
                       group * layout.columns() + panel.first, group * (channels_ / filter_.groups),
                       vectors_, vectors_of(panel)});
    vectors_ += vectors_of(panel);
  }
  if (filter_.shifts.empty()) return;
  static constexpr int32_t zeros[16] = {};
  ones_ = {panels_[0].job, panel_kernel(1, Products::any)};
  ones_.job.weights = filter_.at(filter_.byte_count());
  ones_.job.start = zeros;
  ones_.job.dtype = DType::int32;
  ones_.job.adds_floats = false;
  ones_.job.late = nullptr;
  ones_.job.columns = ones_.job.y_stride = 1;
}

// A dilated window may lie largely in the padding.
void IntegerConvolution::plan_bands() {
  const WindowAxis &y = sizes_.window[1], &x = sizes_.window[2];
  bands_ = {{pixels_}};
  if (!strip_ || sizes_.run_time_levels > 0) return;
  const int64_t row_quads = filter_.quads() / y.taps;
  const Interval columns =
      filter_.runs == y.taps ? Interval{0, x.taps} : reaching(x, {0, x.output});
  std::vector<Band> bands;
  int64_t skipped = 0;
  for (int64_t row = 0; row < y.output; ++row) {
    const Interval rows = reaching(y, {row, row + 1});
    const int64_t first = rows.begin * row_quads + columns.begin * filter_.quads_per_run;
    const int64_t last =
        (y.taps - rows.end) * row_quads + (x.taps - columns.end) * filter_.quads_per_run;
    if (bands.empty() || bands.back().skipped_first != first || bands.back().skipped_last != last)
      bands.push_back({0, first, last});
    bands.back().end = (row + 1) * x.output;
    skipped += first + last;
  }
  // Each band reads the weights anew.
  constexpr int64_t least_pixels = 24;
  if (5 * skipped < y.output * filter_.quads() || pixels_ < least_pixels * (std::ssize(bands) - 1))
    return;

  const int32_t zero = layer_->x_zero - integer_features().dot_offset;
  for (Band& band : bands) {
    band.start = layer_->start;
    if (zero == 0) continue;
    for (const Panel& panel : panels_) {
      const int64_t line = panel.vectors * integer_features().vector_bytes;
      int32_t first[64], last[64];
      sum_panel(panel.job.weights, panel.vectors, band.skipped_first, first);
      sum_panel(panel.job.weights + (filter_.quads() - band.skipped_last) * line, panel.vectors,
                band.skipped_last, last);
      for (int64_t at = 0; at < panel.job.columns; ++at)
        band.start[panel.first_column + at] += zero * (first[at] + last[at]);
    }
  }
  bands_ = std::move(bands);
}

void IntegerConvolution::plan_reads() {
  WindowGeometry& window = sizes_.window;
  const WindowAxis &y = window[1], &x = window[2];
  const auto stays_inside = [](const WindowAxis& axis) {
    return axis.pad_before == 0 && (axis.output - 1) * axis.stride + axis.span() <= axis.input;
  };
  const bool unpadded = stays_inside(y) && stays_inside(x);
  // Where each pixel is on its own, all images are one tall column of pixels.
  const bool by_image = sizes_.images > 1 && sizes_.run_time_levels == sizes_.images;
  if (unpadded && window.taps() == 1 && window.input_pixels() == window.output_pixels() &&
      (!by_image || window.input_pixels() == 1)) {
    const int64_t rows = std::exchange(sizes_.images, 1) * window.input_pixels();
    window = {};
    window[1].input = window[1].output = rows;
  }
  pixels_ = window.output_pixels();

  int64_t pitch = x.input * channels_;
  if (!unpadded || flip_of(sizes_.x) != 0 || filter_.run_bytes % 4 != 0) {
    pitch = strip_.emplace(window, channels_, false).pitch;
  }
  if (checked_multiply(y.span(), pitch) > INT32_MAX || pixels_ > INT32_MAX) {
    fail(Error::Kind::limit,
         "an integer convolution reads {} rows of {} bytes for each of {} pixels", y.span(), pitch,
         pixels_);
  }
  pixel_offsets_.reserve(pixels_);
  for (int64_t row = 0; row < y.output; ++row) {
    for (int64_t column = 0; column < x.output; ++column) {
      pixel_offsets_.push_back(row * y.stride * pitch + column * x.stride * channels_);
    }
  }
  const int64_t runs_per_row = filter_.runs / y.taps;
  for (int64_t run = 0; run < filter_.runs; ++run) {
    const int64_t first =
        run / runs_per_row * y.dilation * pitch + run % runs_per_row * x.dilation * channels_;
    for (int64_t quad = 0; quad < filter_.quads_per_run; ++quad) {
      quad_offsets_.push_back(static_cast<int32_t>(first + 4 * quad));
    }
  }
}

void IntegerConvolution::plan_parts(Workers workers) {
  const int64_t all_pixels = sizes_.images * pixels_;
  const auto weight_bytes = static_cast<int64_t>(filter_.byte_count());
  // A few rows take as long as reading the weights does.
  const int64_t vector_cost = (filter_.quads() + 3) * (all_pixels < 4 ? 5 : 2);
  parts_ = workers.parts_for(all_pixels * vectors_, vector_cost);
  // The threads share whichever is smaller, the weights or the tensors.
  splits_columns_ = parts_ > 1 && weight_bytes > all_pixels * (channels_ + filter_.outputs);

  // A block's pixels meet every panel in turn. They stay in the L1 cache if the weights leave room,
  // and otherwise are many enough to repay fetching a panel.
  const int64_t l1_share = level1_block();
  const int64_t pixel_bytes = channels_ + filter_.outputs * static_cast<int64_t>(size_of(sizes_.y));
  block_pixels_ = weight_bytes <= l1_share ? std::max<int64_t>(l1_share / pixel_bytes, 96) : 256;
  block_pixels_ = std::min(block_pixels_, pixels_);
  plan_list();
  part_bytes_ = strip_at_;
  if (strip_) {
    const int64_t rows = std::min(divide_up(block_pixels_, strip_->x.output) + 1, strip_->y.output);
    strip_rows_ =
        std::min(strip_->rows_for(rows) + strip_->y.span() - 1, strip_->rows_for(strip_->y.output));
    part_bytes_ += strip_->bytes_for(strip_rows_);
  }
}

void IntegerConvolution::plan_list() {
  listed_ = filter_.listed_products(layer_->x_zero);
  const bool centers = listed_ == Products::centered_pairs;
  if (centers || !filter_.shifts.empty()) list_at_ = round_up(4 * block_pixels_, cache_line);
  strip_at_ = centered_at_ = list_at_;
  if (listed_ == Products::any) return;
  // Beyond that, mending them takes too long.
  const int64_t quads_for_each_large = centers ? 24 : 12;
  const int64_t quads = block_pixels_ * filter_.quads();
  strip_at_ = centered_at_ +=
      round_up(quads / quads_for_each_large * int64_t{sizeof(LargeQuad)}, cache_line) +
      4 * cache_line;
  if (!centers) return;
  strip_at_ += round_up(4 * quads, cache_line);
  for (int64_t row = 0; row < block_pixels_; ++row)
    centered_offsets_.push_back(row * 4 * filter_.quads());
  for (size_t output = 0; output < filter_.sums.size(); ++output) {
    centered_start_.push_back(static_cast<int32_t>(layer_->start[output] +
                                                   int64_t{layer_->x_zero} * filter_.sums[output]));
  }
}

// Null where the rows must take the panels' own kernel.
const LargeQuad* IntegerConvolution::make_list(const PanelRows& rows, std::byte* scratch) const {
  if (listed_ == Products::any) return nullptr;
  const std::span list(reinterpret_cast<LargeQuad*>(scratch + list_at_),
                       (centered_at_ - list_at_) / sizeof(LargeQuad));
  const bool fits = listed_ == Products::pairs
                        ? find_large_quads(rows, filter_.quads(), filter_.quads_per_run, list)
                        : center_rows(rows, filter_.quads(), layer_->x_zero,
                                      reinterpret_cast<uint8_t*>(scratch + centered_at_),
                                      reinterpret_cast<int32_t*>(scratch), list);
  return fits ? list.data() : nullptr;
}

// The pixels, counted over all images, that a part computes of a panel.
Interval IntegerConvolution::share(int64_t first_vector, int vectors, int part) const {
  const int64_t all = sizes_.images * pixels_;
  const auto bound = [&](int index) {
    if (!splits_columns_) return all * index / parts_;
    return std::clamp<int64_t>((vectors_ * all * index / parts_ - first_vector * all) / vectors, 0,
                               all);
  };
  return {bound(part), bound(part + 1)};
}

void IntegerConvolution::run_block(const IntegerOperands& memory, int part, int64_t image,
                                   const Band& band, Interval block, const uint8_t* x) const {
  const int64_t origin = image * pixels_;
  std::byte* const scratch = memory.scratch + part * part_bytes_;
  auto* const row_sums = reinterpret_cast<int32_t*>(scratch);
  const LargeQuad* const list = make_list(
      {x, &pixel_offsets_[block.begin - origin], quad_offsets_.data(), block.end - block.begin},
      scratch);
  int64_t summed_channel = -1;
  for (const Panel& panel : panels_) {
    const Interval own = splits_columns_ ? share(panel.first_vector, panel.vectors, part) : block;
    const int64_t begin = std::max(own.begin, block.begin), end = std::min(own.end, block.end);
    if (begin >= end) continue;

    const int64_t element = begin * filter_.outputs + panel.first_column;
    PanelRows rows{x + panel.first_channel, &pixel_offsets_[begin - origin], quad_offsets_.data(),
                   end - begin, static_cast<std::byte*>(memory.y) + element * size_of(sizes_.y)};
    if (panel.job.sum != nullptr || panel.job.adds_floats)
      rows.residual = memory.residual + element * size_of(sizes_.residual);
    if (panel.job.shifts != nullptr) {
      if (std::exchange(summed_channel, panel.first_channel) != panel.first_channel) {
        ones_.kernel(ones_.job, {rows.x, &pixel_offsets_[block.begin - origin], rows.quads,
                                 block.end - block.begin, row_sums});
      }
      rows.row_sums = row_sums + (begin - block.begin);
    }
    if (const int64_t levels = sizes_.run_time_levels; levels > 0) {
      const int64_t index = panel.job.row_step != 0 ? begin : levels > 1 ? image : 0;
      rows.zeros = memory.x_zeros + index;
      rows.scales = memory.x_scales != nullptr ? memory.x_scales + index : nullptr;
    }
    rows.large = list;
    rows.first_listed = begin - block.begin;
    const PanelKernel kernel =
        list != nullptr ? panel_kernel(panel.vectors, listed_) : panel.kernel;
    if (list != nullptr && listed_ == Products::centered_pairs) {
      rows.x = reinterpret_cast<const uint8_t*>(scratch + centered_at_);
      rows.pixels = &centered_offsets_[rows.first_listed];
      rows.row_sums = row_sums + rows.first_listed;
      PanelJob job = panel.job;
      job.start = &centered_start_[panel.first_column];
      kernel(job, rows);
    } else if (band.start.empty()) {
      kernel(panel.job, rows);
    } else {
      PanelJob job = panel.job;
      job.skipped_first = band.skipped_first;
      job.skipped_last = band.skipped_last;
      job.start = &band.start[panel.first_column];
      kernel(job, rows);
    }
    if (panel.job.leaves_activation()) {
      activate(layer_->activation, static_cast<float*>(rows.y), rows.count, panel.job.columns,
               filter_.outputs);
    }
  }
}

void IntegerConvolution::run_pixels(const IntegerOperands& memory, Interval own, int part) const {
  auto* const copy = reinterpret_cast<uint8_t*>(memory.scratch + part * part_bytes_ + strip_at_);

  for (int64_t at = own.begin; at < own.end;) {
    const int64_t image = at < pixels_ ? 0 : at / pixels_, origin = image * pixels_;
    const Band& band = *std::ranges::upper_bound(bands_, at - origin, {}, &Band::end);
    const int64_t end = std::min(own.end, origin + band.end);
    const uint8_t* x = memory.x + image * sizes_.window.input_pixels() * channels_;
    Interval copied{0, 0};  // The rows that the strip holds.
    for (int64_t blocks = end - at <= block_pixels_ ? 1 : divide_up(end - at, block_pixels_);
         blocks > 0; --blocks) {
      const Interval block{at, blocks == 1 ? end : at + divide_up(end - at, blocks)};
      if (strip_) {
        const auto rows_to = [&](int64_t pixel_end) {
          return strip_->rows_for(divide_up(pixel_end - origin, strip_->x.output));
        };
        if (rows_to(block.end) > copied.end) {
          copied.begin = (at - origin) / strip_->x.output * strip_->y.stride;
          copied.end = std::min(copied.begin + strip_rows_, rows_to(end));
          const int64_t levels = sizes_.run_time_levels;
          const uint8_t zero = levels > 0 ? memory.x_zeros[levels > 1 ? image : 0] : layer_->x_zero;
          strip_->fill(x, flip_of(sizes_.x), {zero}, copied.begin, copied.end - copied.begin, copy);
        }
      }
      // The offsets of pixels count from the top of the image.
      run_block(memory, part, image, band, block,
                strip_ ? moved_back(copy, copied.begin * strip_->pitch) : x);
      at = block.end;
    }
  }
}

void IntegerConvolution::operator()(const IntegerOperands& memory) const {
  const Interval all{0, sizes_.images * pixels_};
  if (!strip_ && all.end <= block_pixels_ && parts_ == 1)
    return run_block(memory, 0, 0, bands_[0], all, memory.x);
  if (parts_ == 1) return run_pixels(memory, all);
  Workers::run_parts(parts_, [&](int part) {
    run_pixels(memory, splits_columns_ ? all : share(0, 1, part), part);
  });
}

}  // namespace forerun::kernels
