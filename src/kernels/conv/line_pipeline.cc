#include "kernels/conv/line_pipeline.h"

#include <algorithm>
#include <cstring>

#include "core/sizes.h"
#include "platform/memory.h"

namespace forerun::kernels {
namespace {

int64_t first_read(const WindowAxis& down, int64_t line) {
  return std::clamp<int64_t>(line * down.stride - down.pad_before, 0, down.input);
}

int64_t end_read(const WindowAxis& down, int64_t end) {
  return std::clamp<int64_t>((end - 1) * down.stride + down.span() - down.pad_before, 0,
                             down.input);
}

}  // namespace

// One thread's share of one picture. Each stage pulls the lines that it needs from the one before.
class LinePipeline::Run {
 public:
  Run(const LinePipeline& pipeline, std::byte* x, std::byte* y, std::byte* scratch, int64_t picture,
      FunctionRef<void(const Job&)> compute)
      : stages_(pipeline.stages_), picture_(picture), compute_(compute) {
    const int64_t input_bytes = pipeline.input_line_bytes_;
    lines_[0] = {x + picture * stages_[0].down.input * input_bytes, input_bytes};
    for (size_t index = 1; index < stages_.size(); ++index) {
      const bool is_ring = stages_[index].reading != Reading::end_to_end;
      lines_[index] = {scratch + pipeline.offsets_[index - 1], stages_[index - 1].line_bytes,
                       is_ring ? pipeline.held_[index - 1] : INT64_MAX};
    }
    const Stage& last = stages_.back();
    lines_[stages_.size()] = {y + picture * last.down.output * last.line_bytes, last.line_bytes};
  }

  // Computes those of a stage's lines [first, end) that it has not yet.
  void produce(size_t index, int64_t first, int64_t end) {
    const Stage& stage = stages_[index];
    const PictureLines &input = lines_[index], &output = lines_[index + 1];
    for (first = std::max(first, done_[index]); first < end; first = done_[index]) {
      const int64_t even_share = divide_up(end - first, divide_up(end - first, stage.chunk));
      int64_t stop = std::min(end, first + std::min(stage.chunk, round_up(even_share, 2)));
      if (index > 0) {
        if (stage.reading == Reading::end_to_end) drop_before(index, first_read(stage.down, first));
        produce(index - 1, first_read(stage.down, first), end_read(stage.down, stop));
      }
      for (const int64_t ring : {input.ring, output.ring}) {
        if (stage.reading == Reading::in_runs)
          stop = first + std::min(stop - first, ring - first % ring);
      }
      compute_({index, picture_, first, stop, input, output});
      done_[index] = stop;
    }
  }

 private:
  void drop_before(size_t index, int64_t line) {
    PictureLines& input = lines_[index];
    if (const int64_t kept = done_[index - 1] - line; kept > 0)
      std::memmove(input.data, input.at<std::byte>(line), kept * input.line_bytes);
    input.first = line;
  }

  const std::vector<Stage>& stages_;
  int64_t picture_;
  FunctionRef<void(const Job&)> compute_;
  std::array<PictureLines, most_stages + 1> lines_;  // What each stage reads, and the result.
  std::array<int64_t, most_stages> done_{};
};

LinePipeline::LinePipeline(std::vector<Stage> stages, int64_t input_line_bytes)
    : stages_(std::move(stages)), input_line_bytes_(input_line_bytes) {
  for (size_t index = stages_.size() - 1; index > 0; --index) {
    const WindowAxis& down = stages_[index].down;
    // A stage is never asked for more lines than are held of its result.
    const int64_t lines = index + 1 < stages_.size() ? std::min(stages_[index].chunk, held_[index])
                                                     : stages_[index].chunk;
    held_[index - 1] = std::min(down.input, (lines - 1) * down.stride + down.span());
    offsets_[index - 1] = static_cast<int64_t>(scratch_bytes_);
    // A kernel may read a vector past the lines.
    scratch_bytes_ +=
        round_up(held_[index - 1] * stages_[index - 1].line_bytes, cache_line) + cache_line;
  }
}

void LinePipeline::operator()(const void* x, void* y, std::byte* scratch, int64_t begin,
                              int64_t end, FunctionRef<void(const Job&)> compute) const {
  const int64_t height = stages_.back().down.output;
  for (int64_t picture = begin / height; begin < end; begin = ++picture * height) {
    Run(*this, static_cast<std::byte*>(const_cast<void*>(x)), static_cast<std::byte*>(y), scratch,
        picture, compute)
        .produce(stages_.size() - 1, begin - picture * height,
                 std::min(end - picture * height, height));
  }
}

}  // namespace forerun::kernels
