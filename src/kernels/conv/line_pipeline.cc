#include "kernels/conv/line_pipeline.h"

#include <algorithm>

#include "core/sizes.h"
#include "kernels/conv/depthwise.h"

namespace forerun::kernels {
namespace {

// A GEMM on fewer pixels than this would spend much of its time on starting.
constexpr int64_t chunk_pixels = 96;
// Each range repeats the lines around its edges.
constexpr int64_t least_task_lines = 56;

int64_t line_length(const LinePipeline::Stage& stage) {
  return stage.window[2].output * stage.outputs;
}

}  // namespace

// One thread's share of one picture. Each stage pulls the lines that it needs from the one before.
class LinePipeline::Run {
 public:
  Run(const LinePipeline& pipeline, const float* x, std::span<const Operands> operands, float* y,
      float* scratch, int64_t picture, int64_t first_line)
      : pipeline_(pipeline), x_(x), operands_(operands), picture_(picture) {
    for (size_t index = operands.size(); index-- > 0;) {
      const Stage& stage = pipeline.stages_[index];
      const int64_t length = line_length(stage), ring = pipeline.rings_[index];
      outputs_[index] = ring == 0
                            ? PictureLines{y + picture * stage.window[1].output * length, length}
                            : PictureLines{scratch, length, ring};
      scratch += round_up(ring * length, 16);
      done_[index] = first_line;
      first_line =
          std::max<int64_t>(first_line * stage.window[1].stride - stage.window[1].pad_before, 0);
    }
  }

  // Computes the lines of a stage up to `end`.
  void produce(size_t index, int64_t end) {
    const Stage& stage = pipeline_.stages_[index];
    const WindowAxis& down = stage.window[1];
    const PictureLines& output = outputs_[index];
    for (int64_t& first = done_[index]; first < end;) {
      int64_t stop = std::min(end, first + pipeline_.chunks_[index]);
      if (index > 0) {
        produce(index - 1,
                std::min(down.input, (stop - 1) * down.stride - down.pad_before + down.taps));
      }
      if (stage.depthwise) {
        convolve_depthwise(index, first, stop);
      } else {
        // A GEMM needs lines that lie end to end, so it stops where either ring wraps.
        stop = first + std::min(stop - first, output.ring - first % output.ring);
        if (index > 0) {
          const int64_t ring = outputs_[index - 1].ring;
          stop = first + std::min(stop - first, ring - first % ring);
        }
        multiply(index, first, stop);
      }
      first = stop;
    }
  }

 private:
  void convolve_depthwise(size_t index, int64_t first, int64_t end) const {
    const Stage& stage = pipeline_.stages_[index];
    const int64_t length = stage.window[2].input * stage.inputs;
    const PictureLines input =
        index > 0 ? outputs_[index - 1]
                  : PictureLines{const_cast<float*>(x_) + picture_ * stage.window[1].input * length,
                                 length};
    depthwise_lines(stage.window,
                    {.weights = operands_[index].weights,
                     .bias = operands_[index].bias,
                     .channels = stage.outputs,
                     .activation = stage.activation},
                    input, outputs_[index], first, end);
  }

  // The indexing counts rows over the whole batch, so the pointers are to where its row 0 would be.
  void multiply(size_t index, int64_t first, int64_t end) const {
    const Stage& stage = pipeline_.stages_[index];
    const int64_t width = stage.window[2].output;
    const int64_t row = (picture_ * stage.window[1].output + first) * width;
    const Operands& own = operands_[index];
    gemm_rows(stage.indexing, stage.layout,
              {index > 0 ? outputs_[index - 1][first] - row * stage.inputs : x_, own.weights,
               own.bias, own.residual, outputs_[index][first] - row * stage.outputs,
               stage.activation, stage.skips_zeros},
              row, row + (end - first) * width);
  }

  const LinePipeline& pipeline_;
  const float* x_;
  std::span<const Operands> operands_;
  int64_t picture_;
  std::array<PictureLines, most_stages> outputs_;
  std::array<int64_t, most_stages> done_{};
};

LinePipeline::LinePipeline(std::vector<Stage> stages, int64_t batch)
    : stages_(std::move(stages)), batch_(batch) {
  int64_t cost = 0;
  for (size_t index = 0; index < stages_.size(); ++index) {
    const Stage& stage = stages_[index];
    const WindowAxis& down = stage.window[1];
    chunks_[index] = round_up(divide_up(chunk_pixels, stage.window[2].output), 2);
    if (index > 0) {
      rings_[index - 1] = std::min(down.input, (chunks_[index] - 1) * down.stride + down.taps);
      part_scratch_ += round_up(rings_[index - 1] * line_length(stages_[index - 1]), 16);
    }
    const int64_t pixels = stage.window.output_pixels();
    cost += stage.depthwise ? pixels * depthwise_cost(stage.window.taps(), stage.outputs)
                            : gemm_cost(pixels, stage.indexing.total_depth(), stage.outputs);
  }
  line_cost_ = divide_up(cost, stages_.back().window[1].output);
}

void LinePipeline::operator()(const float* x, std::span<const Operands> operands, float* y,
                              PartScratch scratch, Workers workers) const {
  const int64_t height = stages_.back().window[1].output;
  const auto run_lines = [&](int64_t begin, int64_t end, int part) {
    for (int64_t picture = begin / height; begin < end; begin = ++picture * height) {
      Run(*this, x, operands, y, scratch(part), picture, begin - picture * height)
          .produce(stages_.size() - 1, std::min(end - picture * height, height));
    }
  };
  workers.for_ranges(batch_ * height, line_cost_, run_lines, least_task_lines);
}

}  // namespace forerun::kernels
