#include "kernels/integer/chain.h"

#include <algorithm>
#include <cstring>

#include "core/sizes.h"
#include "platform/memory.h"

namespace forerun::kernels {
namespace {

int64_t row_bytes(const IntegerChain::Link& link) { return link.window[2].output * link.outputs; }

// The rows of an image that some rows of the result read.
Interval rows_read(const WindowAxis& down, Interval rows) {
  if (rows.begin == rows.end) return {0, 0};
  const auto inside = [&](int64_t row) {
    return std::clamp<int64_t>(row - down.pad_before, 0, down.input);
  };
  return {inside(rows.begin * down.stride), inside((rows.end - 1) * down.stride + down.span())};
}

}  // namespace

IntegerChain::IntegerChain(std::vector<Link> links, int64_t images)
    : links_(std::move(links)), images_(images) {
  constexpr int64_t strip_bytes = 128 << 10, least_rows = 7;
  int64_t bytes_per_row = 0;
  for (size_t index = 1; index < links_.size(); ++index) {
    bytes_per_row = (bytes_per_row + row_bytes(links_[index - 1])) * links_[index].window[1].stride;
  }
  strip_rows_ = std::max(strip_bytes / bytes_per_row, least_rows);

  for (const Link& link : links_) {
    const auto own = [](const auto& kernel) { return kernel.scratch_bytes(); };
    scratch_bytes_ = std::max(scratch_bytes_, std::visit(own, link.kernel));
  }
  int64_t rows = strip_rows_;
  for (size_t index = links_.size() - 1; index > 0; --index) {
    const WindowAxis& down = links_[index].window[1];
    rows = std::min((rows - 1) * down.stride + down.span(), down.input);
    buffers_[index - 1] = scratch_bytes_;
    // Kernels take the rows for a whole tensor's, and may read a vector past them.
    scratch_bytes_ += round_up(rows * row_bytes(links_[index - 1]), cache_line) + cache_line;
  }
  // As a depthwise kernel walks down, the hardware fetches further rows. They must not be memory
  // that another thread is writing.
  constexpr int64_t rows_fetched_ahead = 32;
  scratch_bytes_ += rows_fetched_ahead * row_bytes(links_[0]);
}

void IntegerChain::operator()(const IntegerOperands& operands, int64_t begin, int64_t end) const {
  const size_t last = links_.size() - 1;
  const int64_t height = links_[last].window[1].output;
  std::array<Interval, most_links> held{}, needed{};
  while (begin < end) {
    const int64_t image = begin / height, first = begin % height;
    const int64_t rest = std::min(end - begin, height - first);
    const int64_t rows = divide_up(rest, divide_up(rest, strip_rows_));
    if (first == 0) held = {};
    needed[last] = {first, first + rows};
    for (size_t index = last; index > 0; --index) {
      needed[index - 1] = rows_read(links_[index].window[1], needed[index]);
    }

    IntegerOperands own = operands;
    for (size_t index = 0; index <= last; ++index) {
      const Link& link = links_[index];
      const int64_t origin = image * link.window[1].output, pitch = row_bytes(link);
      Interval missing = needed[index];
      if (index < last) {
        // The rows that the strip before has left move to the front.
        std::byte* buffer = operands.scratch + buffers_[index];
        if (const int64_t kept = std::min(held[index].end, missing.end) - missing.begin; kept > 0) {
          std::memmove(buffer, buffer + (missing.begin - held[index].begin) * pitch, kept * pitch);
          missing.begin += kept;
        }
        held[index] = needed[index];
        own.y = moved_back(buffer, (origin + needed[index].begin) * pitch);
      } else {
        own.y = operands.y;
      }
      const int64_t width = link.window[2].output;
      const Interval pixels{(origin + missing.begin) * width, (origin + missing.end) * width};
      std::visit([&](const auto& kernel) { kernel.run_pixels(own, pixels); }, link.kernel);
      own.x = static_cast<const uint8_t*>(own.y);
    }
    begin += rows;
  }
}

}  // namespace forerun::kernels
