#include <fmt/core.h>

#include <chrono>

#include "cli/bench_decoder.h"
#include "cli/commands.h"
#include "cli/input_files.h"
#include "cli/json.h"
#include "cli/terminal.h"
#include "forerun/benchmark.h"
#include "forerun/generator.h"
#include "platform/system.h"

namespace forerun::cli {
namespace {

struct BenchArguments : Arguments {
  double seconds = 1;
  bool profile = false;
  DecoderTiming decoder;
};

std::string time_text(double ms) {
  return ms < 0.1 ? fmt::format("{:.2f} us", ms * 1000) : fmt::format("{:.3f} ms", ms);
}

std::string device_text(const Model& model) {
  return fmt::format("{} ({}, {} thread{})", model.device(), isa(), model.threads(),
                     model.threads() == 1 ? "" : "s");
}

void print_profile(const std::vector<StepTime>& steps) {
  double total = 0;
  for (const StepTime& step : steps) total += step.ms;
  Table table("lllrrr");
  table.add({"layer", "step", "device", "ms", "share", "GFLOP/s"}, Style::heading);
  for (const StepTime& step : steps) {
    const bool computes = step.flops > 0 && step.ms > 0;
    table.add({short_name(step.name), step.op, step.device, fmt::format("{:.4f}", step.ms),
               fmt::format("{:.1f}%", total > 0 ? 100 * step.ms / total : 0),
               computes ? fmt::format("{:.1f}", step.flops / step.ms / 1e6) : ""});
  }
  table.print();
  fmt::print("\n");
}

void print_times(const Model& model, std::span<const Tensor> inputs, double load_ms,
                 const Benchmark& result) {
  Table table("ll");
  for (size_t index = 0; index < inputs.size(); ++index) {
    table.add({"input", model.inputs()[index].name + " " + to_string(inputs[index].shape())});
  }
  table.add({"device", device_text(model)});
  table.add({"load", time_text(load_ms)});
  table.add({"first run", time_text(result.first_run_ms)});
  table.add({"median", fmt::format("{} of {} runs; fastest {}, nine in ten within {}",
                                   time_text(result.median_ms), result.runs,
                                   time_text(result.fastest_ms), time_text(result.p90_ms))},
            Style::heading);
  table.add({"peak memory", fmt::format("{:.1f} MB", result.peak_rss_mb)});
  table.print();
}

Status bench_decoder(const BenchArguments& arguments, const Model& model, double load_ms) {
  DecoderTiming timing = arguments.decoder;
  time_decoder(model, arguments.seconds, timing);
  if (arguments.json) {
    print_json(model, load_ms, timing);
    return Status::done;
  }
  Table table("ll");
  table.add({"device", device_text(model)});
  table.add({"load", time_text(load_ms)});
  table.add({"prompt", fmt::format("{:.1f} tokens a second; {} for {}", timing.prompt_rate(),
                                   time_text(timing.prompt_ms), timing.prompt_tokens)},
            Style::heading);
  table.add(
      {"reply", fmt::format("{:.1f} tokens a second; {} for each of {}", 1000 / timing.token_ms,
                            time_text(timing.token_ms), timing.new_tokens)},
      Style::heading);
  table.add({"peak memory", fmt::format("{:.1f} MB", peak_memory_mb())});
  table.print();
  return Status::done;
}

Status bench_model(const BenchArguments& arguments) {
  using Clock = std::chrono::steady_clock;
  std::vector<InputFile> files = find_input_files(arguments);
  const Clock::time_point start = Clock::now();
  const Model model = Model::load(arguments.model, load_options(arguments, files));
  const double load_ms = std::chrono::duration<double, std::milli>(Clock::now() - start).count();

  if (files.empty() && arguments.load.shapes.empty() && !arguments.profile &&
      Generator::accepts(model)) {
    return bench_decoder(arguments, model, load_ms);
  }
  drop_ignored(files, model);
  const std::vector<Tensor> inputs = given_or_random(model.inputs(), files, arguments);
  const Benchmark result = benchmark(model, inputs, {arguments.seconds, arguments.profile});
  if (arguments.json) {
    print_json(model, load_ms, result);
    return Status::done;
  }
  if (result.steps) print_profile(*result.steps);
  print_times(model, inputs, load_ms, result);
  return Status::done;
}

}  // namespace

Action bench_command(Options& options) {
  const auto arguments = std::make_shared<BenchArguments>();
  options.describe("Time a model",
                   {"digits.h5", "digits.h5 --shape 64,8,8,1 --threads 1 --profile"});
  declare_model(options, *arguments);
  declare_inputs(options, *arguments);
  options.number("--seconds", arguments->seconds, 0, 3600, "How long to run; by default 1");
  options.number("--prompt-tokens", arguments->decoder.prompt_tokens, 1, 1e7,
                 "The length of a language model's prompt; by default 128");
  options.number("--new-tokens", arguments->decoder.new_tokens, 1, 1e7,
                 "The length of its reply; by default 64");
  options.flag("--profile", arguments->profile, "Also time each step");
  declare_json(options, *arguments);
  declare_reading(options, *arguments);
  declare_loading(options, arguments->load);
  return [arguments] { return bench_model(*arguments); };
}

}  // namespace forerun::cli
