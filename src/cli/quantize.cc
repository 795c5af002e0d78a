#include "forerun/quantize.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/batches.h"
#include "cli/commands.h"
#include "cli/convert.h"
#include "cli/sources.h"

namespace forerun::cli {
namespace {

struct QuantizeArguments : ConvertArguments {
  QuantizeMode mode = QuantizeMode::int8;
  std::optional<double> tolerance;
};

// Reads the files a few rows at a time.
class SampleFiles {
 public:
  SampleFiles(std::vector<InputFile> files, const Arguments& arguments)
      : files_(std::move(files)), arguments_(arguments) {}

  std::vector<NamedTensor> next(const std::vector<TensorInfo>& inputs) {
    if (!files_.empty()) open(inputs);
    if (!progress_) return {};
    progress_->show(done_);
    if (done_ == total_) {
      progress_.reset();
      return {};
    }
    int64_t count = total_ - done_;
    for (const RowStream& stream : streams_) {
      if (!stream.is_scalar())
        count = std::min({count, stream.rows_left_in_file(), rows_at_once(stream.input())});
    }
    std::vector<NamedTensor> batch;
    for (RowStream& stream : streams_) {
      const bool is_whole = !stream.is_scalar() && stream.file().is_one_row();
      const Tensor rows = stream.read(count);
      // A picture is one sample, even for a model without a batch axis.
      const bool has_batch = rows.rank() > 0 && rows.shape()[0] == 1;
      batch.push_back({stream.input().name, is_whole && !has_batch ? rows.unsqueeze(0) : rows});
      stream.advance(count);
    }
    done_ += count;
    return batch;
  }

 private:
  static int64_t rows_at_once(const TensorInfo& input) {
    return input.shape && input.shape->rank() > 0 ? std::max<int64_t>((*input.shape)[0], 1) : 1;
  }

  void open(const std::vector<TensorInfo>& inputs) {
    std::vector<std::vector<InputFile>> by_input(inputs.size());
    for (const InputFile& file :
         read_text_files(std::exchange(files_, {}), inputs, arguments_.text)) {
      by_input[input_index(inputs, file.name)].push_back(file);
    }
    std::optional<int64_t> rows;
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (by_input[index].empty())
        refuse(fmt::format(R"(there are no samples for "{}")", inputs[index].name));
      const RowStream& stream =
          streams_.emplace_back(inputs[index], by_input[index], arguments_.picture);
      if (stream.is_scalar()) continue;
      if (rows && stream.total_rows() != rows) {
        refuse(fmt::format(
            R"("{}" is given {} rows and another input {}; samples need as many of each)",
            inputs[index].name, stream.total_rows(), *rows));
      }
      rows = stream.total_rows();
    }
    total_ = rows.value_or(1);
    progress_.emplace(total_);
  }

  std::vector<InputFile> files_;
  const Arguments& arguments_;
  std::vector<RowStream> streams_;
  std::optional<ProgressBar> progress_;
  int64_t total_ = 0;
  int64_t done_ = 0;
};

void print_report(const QuantizeArguments& arguments, const QuantizeReport& report) {
  Table table("ll");
  if (report.calibration_samples > 0) {
    table.add({"calibration",
               fmt::format("{} samples; {}", report.calibration_samples, report.calibration)});
  }
  table.add({"layers", fmt::format("{} quantised", report.quantized_layers)});
  for (const auto& [name, error] : report.float_layers) {
    table.add({report.written ? "kept in float" : "cause",
               fmt::format("{} (error {:.3g} alone)", short_name(name), error)});
  }
  if (report.error) {
    const std::string all =
        report.float_layers.empty()
            ? ""
            : fmt::format("; {:.3g} with every layer quantised", *report.error_of_all);
    table.add({"error", fmt::format("0 -> {:.3g} on {} held back{}", *report.error,
                                    report.held_back_samples, all)},
              report.written ? Style::good : Style::bad);
    table.add(
        {"time", fmt::format("{:.3g} ms -> {:.3g} ms", *report.float_ms, *report.quantized_ms)});
  } else {
    table.add({"error", "not measured; give samples with --input"});
  }
  if (report.written) add_sizes(table, arguments, report);
  table.print();
}

Status quantize_model(const QuantizeArguments& arguments) {
  check_target(arguments);
  if (arguments.inputs.empty() && arguments.mode == QuantizeMode::int8) {
    throw UsageError(
        "int8 needs samples to calibrate on (--input); --mode weights8 and weights4 need none");
  }
  const std::vector<InputFile> files = find_input_files(arguments);
  Sources(arguments, {}, files).check_may_write(arguments.save);
  SampleFiles samples(files, arguments);
  const QuantizeReport report =
      quantize(arguments.model, arguments.save,
               [&](const std::vector<TensorInfo>& inputs) { return samples.next(inputs); },
               {{load_options(arguments, files)}, arguments.mode, arguments.tolerance});
  print_report(arguments, report);
  if (report.written) return Status::done;
  print_fault(
      fmt::format("nothing was saved: even with the layers that cost most in float, the error is "
                  "{:.3g}; allow more than {:.3g} with --tolerance{}",
                  *report.error, report.tolerance,
                  arguments.mode == QuantizeMode::weights8 ? "" : ", or try --mode weights8"));
  return Status::different;
}

}  // namespace

Action quantize_command(Options& options) {
  const auto arguments = std::make_shared<QuantizeArguments>();
  options.describe("Write a model as quantised ONNX",
                   {"digits.h5 --input images.npy --save digits-int8.onnx",
                    "digits.h5 --mode weights8 --save digits-small.onnx"});
  declare_model(options, *arguments);
  declare_inputs(options, *arguments);
  declare_target(options, *arguments);
  options.choice<QuantizeMode>("--mode", arguments->mode,
                               {{"int8", QuantizeMode::int8},
                                {"weights8", QuantizeMode::weights8},
                                {"weights4", QuantizeMode::weights4}},
                               "What to quantise; the last two need no samples");
  options.once("--tolerance", "X",
               "The most relative error of an output; by default 0.1, or 0.3 for weights4",
               [arguments](const std::string& word) {
                 arguments->tolerance = parse_number("--tolerance", word, 0, 1e9);
               });
  declare_reading(options, *arguments);
  declare_loading(options, arguments->load);
  return [arguments] { return quantize_model(*arguments); };
}

}  // namespace forerun::cli
