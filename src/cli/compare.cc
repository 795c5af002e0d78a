#include "forerun/compare.h"

#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/input_files.h"
#include "cli/json.h"
#include "cli/terminal.h"

namespace forerun::cli {
namespace {

struct CompareArguments : Arguments {
  std::string other;
  std::string other_weights;
  std::vector<std::string> other_outputs;
  double tolerance = 1e-4;
  int trials = 8;
};

// One file is compared with itself on the CPU at its own precision. Two get the same options.
std::pair<ModelFile, ModelFile> choose_sides(const CompareArguments& arguments,
                                             const std::vector<InputFile>& files) {
  ModelFile first{arguments.model, load_options(arguments, files)};
  first.options.seed = arguments.load.seed.value_or(0);  // Both must draw the same numbers.
  ModelFile second{arguments.other.empty() ? arguments.model : arguments.other, first.options};
  std::error_code ignored;
  if (arguments.other.empty() || std::filesystem::equivalent(first.path, second.path, ignored)) {
    first.options.device = "cpu";
    first.options.precision = Precision::f32;
  } else {
    second.options.weights.clear();
    second.options.inputs.clear();  // They pair up with the first model's, whatever their names.
    second.options.shapes.clear();
  }
  if (!arguments.other_weights.empty()) second.options.weights = arguments.other_weights;
  if (!arguments.other_outputs.empty()) second.options.outputs = arguments.other_outputs;
  if (arguments.other.empty() && arguments.other_weights.empty() &&
      second.options.device == "cpu" && second.options.precision == Precision::f32) {
    throw UsageError("compare needs a second file, or a --device or --precision to try");
  }
  return {first, second};
}

double worst(const std::vector<Difference>& differences) {
  double error = 0;
  for (const Difference& difference : differences)
    error = std::max(error, difference.relative_error);
  return error;
}

std::string side_text(const std::optional<TensorInfo>& side) {
  return side ? side->name + " " + to_string(*side->shape) : "(none)";
}

std::string verdict(const Difference& difference, double tolerance) {
  if (!difference.first || !difference.second) return "has no partner";
  const std::string word = difference.relative_error <= tolerance ? "equal" : "DIFFERENT";
  return difference.transposed ? word + ", with the channels moved" : word;
}

void print_report(const std::vector<Difference>& differences,
                  const std::optional<Divergence>& divergence, double tolerance) {
  Table table("llrrl");
  table.add({"first", "second", "error", "relative"}, Style::heading);
  for (const Difference& difference : differences) {
    table.add({side_text(difference.first), side_text(difference.second),
               fmt::format("{:.2g}", difference.error),
               fmt::format("{:.2g}", difference.relative_error), verdict(difference, tolerance)},
              difference.relative_error <= tolerance ? Style::good : Style::bad);
  }
  table.print();
  if (divergence) {
    fmt::print("\nThe first layer that diverges is \"{}\" ({}), by {:.2g} of its largest value.\n",
               printable(divergence->layer.name), printable(divergence->layer.kind),
               divergence->difference.relative_error);
  }
}

Status compare_models(const CompareArguments& arguments) {
  std::vector<InputFile> files = find_input_files(arguments);
  const auto [first_file, second_file] = choose_sides(arguments, files);
  const Model first = Model::load(first_file.path, first_file.options);
  const Model second = Model::load(second_file.path, second_file.options);
  drop_ignored(files, first);
  const std::vector<TensorInfo> infos = common_inputs(first, second);
  const auto table_sizes = inspect(first_file.path, first_file.options).table_sizes;
  const double tolerance = arguments.tolerance;

  // One random input can hide a difference behind a saturated softmax, so the worst of several
  // counts.
  const int trials = files.size() >= infos.size() ? 1 : arguments.trials;
  std::vector<Tensor> inputs;
  std::vector<Difference> differences;
  Arguments seeded = static_cast<const Arguments&>(arguments);
  for (int trial = 0; trial < trials && worst(differences) <= tolerance; ++trial) {
    seeded.load.seed = *first_file.options.seed + trial;
    inputs = given_or_random(infos, files, seeded, table_sizes);
    std::vector<Difference> found = compare(first, second, inputs);
    if (worst(found) >= worst(differences)) differences = std::move(found);
  }

  const bool equal = worst(differences) <= tolerance;
  std::optional<Divergence> divergence;
  if (!equal) {
    std::vector<NamedTensor> named;
    for (const Tensor& input : inputs) named.push_back({first.inputs()[named.size()].name, input});
    divergence = first_divergence(first_file, second_file, named, tolerance);
  }
  if (arguments.json) {
    print_json(differences, divergence, tolerance, equal);
  } else {
    print_report(differences, divergence, tolerance);
  }
  return equal ? Status::done : Status::different;
}

}  // namespace

Action compare_command(Options& options) {
  const auto arguments = std::make_shared<CompareArguments>();
  options.describe(
      "Compare two files, or one on two devices or precisions",
      {"digits.h5 digits.tflite", "digits.h5 digits.tflite --input seven.npy --tolerance 1e-5",
       "digits.h5 --precision half --tolerance 0.05"});
  declare_model(options, *arguments);
  options.argument("OTHER", arguments->other, "Another file; or else MODEL, on --device", false);
  declare_inputs(options, *arguments);
  options.number("--trials", arguments->trials, 1, 1e6,
                 "How many random inputs to try; by default 8");
  options.number("--tolerance", arguments->tolerance, 0, 1e30,
                 "The share of an output's largest value; by default 1e-4");
  options.text("--other-weights", "FILE", arguments->other_weights,
               "OTHER's separate weights file");
  options.texts("--other-output", "NAME", arguments->other_outputs, "OTHER's name for an --output");
  declare_json(options, *arguments);
  declare_reading(options, *arguments);
  declare_loading(options, arguments->load);
  return [arguments] { return compare_models(*arguments); };
}

}  // namespace forerun::cli
