#include "kernels/gemm/implicit_gemm.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "core/sizes.h"
#include "kernels/movement/copy.h"

namespace forerun::kernels {
namespace {

// A tap of the kernel along one axis, and how far from a row's own position it reads.
struct Tap {
  int64_t index;
  int64_t shift;
};

// One axis of one phase: `count` outputs from `first` on, `c_step` apart, and `a_step` apart in x.
struct Walk {
  int64_t first, count, a_step, c_step;
  std::vector<Tap> taps;
};

using Walks = std::array<std::vector<Walk>, 3>;

// Outputs [first, end) of a convolution, with the taps that reach the input from any of them.
Walk walk_of(const WindowAxis& axis, int64_t first, int64_t end, bool all_taps) {
  Walk walk{first, end - first, axis.stride, 1};
  for (int64_t tap = 0; tap < axis.taps; ++tap) {
    const int64_t shift = first * axis.stride + tap * axis.dilation - axis.pad_before;
    const bool reaches = shift < axis.input && (walk.count - 1) * axis.stride + shift >= 0;
    if (reaches || all_taps) walk.taps.push_back({tap, shift});
  }
  return walk;
}

Walks whole_walks(const WindowGeometry& window, bool all_taps) {
  Walks walks;
  for (int axis = 0; axis < 3; ++axis)
    walks[axis] = {walk_of(window[axis], 0, window[axis].output, all_taps)};
  return walks;
}

// Cuts an axis wherever a tap enters or leaves the input.
std::vector<Walk> region_walks(const WindowAxis& axis) {
  std::set<int64_t> ends{axis.output};
  for (int64_t tap = 0; tap < axis.taps; ++tap) {
    const int64_t lead = axis.pad_before - tap * axis.dilation;
    for (const int64_t edge : {lead, lead + axis.input}) {
      if (edge > 0) ends.insert(std::min(divide_up(edge, axis.stride), axis.output));
    }
  }
  std::vector<Walk> walks;
  for (int64_t first = 0; const int64_t end : ends)
    walks.push_back(walk_of(axis, std::exchange(first, end), end, false));
  return walks;
}

// The taps of all outputs of a picture, where each phase costs as much again as `extra` outputs.
double terms_of(const Walks& walks, double extra) {
  double terms = 1, taps = 1;
  for (const std::vector<Walk>& along : walks) {
    double own_terms = 0, own_taps = 0;
    for (const Walk& walk : along) {
      own_terms += static_cast<double>(walk.count) * static_cast<double>(walk.taps.size());
      own_taps += static_cast<double>(walk.taps.size());
    }
    terms *= own_terms;
    taps *= own_taps;
  }
  return terms + extra * taps;
}

Walks cheaper_walks(const WindowGeometry& window, Walks walks) {
  constexpr double reading_weights_in_rows = 16, least_gain = 0.93;
  constexpr int64_t most_taps = 7;  // There may be twice as many regions.
  for (int axis = 0; axis < 3; ++axis) {
    if (window[axis].taps == 1 || window[axis].taps > most_taps) continue;
    Walks cut = walks;
    cut[axis] = region_walks(window[axis]);
    if (terms_of(cut, reading_weights_in_rows) <
        least_gain * terms_of(walks, reading_weights_in_rows))
      walks = std::move(cut);
  }
  return walks;
}

// Joins runs of segments that follow on in both A and B, such as the taps of one row of a kernel.
void join_segments(GemmIndexing& indexing, int64_t run) {
  if (run < 2 || indexing.segments.empty()) return;
  const Segment first = indexing.segments[0], second = indexing.segments[1];
  if (second.a - first.a != indexing.depth || second.b - first.b != indexing.depth) return;
  const int64_t count = std::ssize(indexing.segments) / run;
  for (int64_t i = 0; i < count; ++i) indexing.segments[i] = indexing.segments[i * run];
  indexing.segments.resize(count);
  indexing.depth *= run;
}

// Every combination of one walk for each axis makes a phase.
ImplicitGemm combine(const Walks& walks, const WindowGeometry& window, int64_t batch,
                     ImplicitGemm::Channels channels) {
  ImplicitGemm all{.batch = batch, .channels = channels.inputs};
  for (int axis = 0; axis < 3; ++axis) {
    int64_t lowest = 0, end = window[axis].input;
    for (const Walk& walk : walks[axis]) {
      for (const Tap& tap : walk.taps) {
        lowest = std::min(lowest, tap.shift);
        end = std::max(end, (walk.count - 1) * walk.a_step + tap.shift + 1);
      }
    }
    all.inner[axis] = window[axis].input;
    all.before[axis] = -lowest;
    all.outer[axis] = end - lowest;
  }

  const Strides a =
      row_major_strides({batch, all.outer[0], all.outer[1], all.outer[2], all.channels});
  const Strides c = row_major_strides(
      {batch, window[0].output, window[1].output, window[2].output, channels.pitch});
  const auto add_phase = [&](const std::array<const Walk*, 3>& chosen) {
    GemmIndexing indexing{
        .axes = {{{batch, a[0], c[0]}}}, .segments = {{}}, .depth = channels.group_inputs};
    for (int axis = 0; axis < 3; ++axis) {
      const Walk& walk = *chosen[axis];
      indexing.axes[1 + axis] = {walk.count, walk.a_step * a[1 + axis], walk.c_step * c[1 + axis]};
      indexing.c_offset += walk.first * c[1 + axis];
      std::vector<Segment> finer;
      for (const Segment& segment : indexing.segments) {
        for (const Tap& tap : walk.taps) {
          finer.push_back({segment.a + (all.before[axis] + tap.shift) * a[1 + axis],
                           segment.b * window[axis].taps + tap.index * channels.group_inputs});
        }
      }
      indexing.segments = std::move(finer);
    }
    if (channels.group_inputs == channels.inputs)
      join_segments(indexing, std::ssize(chosen[2]->taps));
    all.phases.push_back(std::move(indexing));
  };
  for (const Walk& z : walks[0]) {
    for (const Walk& y : walks[1]) {
      for (const Walk& x : walks[2]) add_phase({&z, &y, &x});
    }
  }
  return all;
}

}  // namespace

GemmIndexing GemmIndexing::dense(int64_t rows, int64_t depth, int64_t a_stride, int64_t c_stride) {
  GemmIndexing indexing{.segments = {{}}, .depth = depth};
  indexing.axes[3] = {rows, a_stride, c_stride};
  return indexing;
}

void GemmIndexing::locate(int64_t first, int64_t count, int64_t* a_rows, int64_t* c_rows) const {
  std::array<int64_t, 4> index{};
  int64_t a = 0, c = c_offset;
  for (int axis = 3; first != 0; first /= axes[axis--].extent) {
    index[axis] = first % axes[axis].extent;
    a += index[axis] * axes[axis].a_stride;
    c += index[axis] * axes[axis].c_stride;
  }
  const Axis line = axes[3];
  for (int64_t done = 0; done < count;) {
    const int64_t end = std::min(count, done + line.extent - index[3]);
    for (; done < end; ++done, a += line.a_stride, c += line.c_stride) {
      a_rows[done] = a;
      c_rows[done] = c;
    }
    for (int axis = 3; axis > 0; --axis) {
      index[axis] = 0;
      a += axes[axis - 1].a_stride - axes[axis].extent * axes[axis].a_stride;
      c += axes[axis - 1].c_stride - axes[axis].extent * axes[axis].c_stride;
      if (++index[axis - 1] < axes[axis - 1].extent) break;
    }
  }
}

ImplicitGemm ImplicitGemm::forward(const WindowGeometry& window, int64_t batch, Channels channels,
                                   Taps taps) {
  Walks walks = whole_walks(window, taps == Taps::all);
  if (taps == Taps::by_region) walks = cheaper_walks(window, std::move(walks));
  return combine(walks, window, batch, channels);
}

double ImplicitGemm::terms_by_region(const WindowGeometry& window) {
  return terms_of(cheaper_walks(window, whole_walks(window, false)), 0);
}

ImplicitGemm ImplicitGemm::transposed(const WindowGeometry& window, int64_t batch,
                                      Channels channels) {
  Walks walks;
  for (int index = 0; index < 3; ++index) {
    const WindowAxis& axis = window[index];
    for (int64_t phase = 0; phase < std::min(axis.stride, axis.output); ++phase) {
      Walk& walk = walks[index].emplace_back(
          Walk{phase, divide_up(axis.output - phase, axis.stride), 1, axis.stride});
      for (int64_t tap = 0; tap < axis.taps; ++tap) {
        const int64_t reach = phase + axis.pad_before - tap * axis.dilation;
        if (reach % axis.stride == 0) walk.taps.push_back({tap, reach / axis.stride});
      }
    }
  }
  return combine(walks, window, batch, channels);
}

int64_t ImplicitGemm::padded_count() const {
  return Shape{batch, outer[0], outer[1], outer[2], channels}.count();
}

void ImplicitGemm::pad(const void* input, void* padded, size_t element_size, uint8_t fill,
                       Workers workers) const {
  const int64_t pixel = channels * static_cast<int64_t>(element_size);
  const int64_t line = outer[2] * pixel, left = before[2] * pixel, kept = inner[2] * pixel;
  const auto pad_lines = [&](int64_t begin, int64_t end, int /*part*/) {
    auto* const start = static_cast<std::byte*>(padded) + begin * line;
    // Short lines are quicker to fill all at once than by their margins.
    const bool prefilled = line < 512;
    if (prefilled) std::memset(start, fill, (end - begin) * line);
    int64_t y = begin % outer[1], z = begin / outer[1] % outer[0],
            picture = begin / outer[1] / outer[0];
    for (std::byte* to = start; begin < end; ++begin, to += line) {
      const int64_t row = y - before[1], slice = z - before[0];
      const bool inside = row >= 0 && row < inner[1] && slice >= 0 && slice < inner[0];
      if (!prefilled) std::memset(to, fill, inside ? left : line);
      if (inside) {
        const int64_t source = (picture * inner[0] + slice) * inner[1] + row;
        std::memcpy(to + left, static_cast<const std::byte*>(input) + source * kept, kept);
        if (!prefilled) std::memset(to + left + kept, fill, line - left - kept);
      }
      if (++y < outer[1]) continue;
      y = 0;
      if (++z < outer[0]) continue;
      z = 0;
      ++picture;
    }
  };
  workers.for_ranges(batch * outer[0] * outer[1], copy_cost(line), pad_lines);
}

}  // namespace forerun::kernels
