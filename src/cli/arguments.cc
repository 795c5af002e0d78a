#include "cli/arguments.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>
#include <map>

#include "cli/commands.h"
#include "forerun/model.h"
#include "forerun/text.h"

namespace forerun::cli {
namespace {

using Words = std::vector<std::string>;

// A name and a path may both hold "=". The split is the first that leaves a file which exists.
NamedFile parse_file(const std::string& word) {
  std::error_code ignored;
  const size_t first = word.find('=');
  if (first == std::string::npos || std::filesystem::exists(word, ignored)) return {"", word};
  size_t split = first;
  while (split != std::string::npos && !std::filesystem::exists(word.substr(split + 1), ignored)) {
    split = word.find('=', split + 1);
  }
  if (split == std::string::npos) split = first;
  return {word.substr(0, split), word.substr(split + 1)};
}

NamedShape parse_shape(const std::string& word) {
  const size_t split = word.rfind('=');
  NamedShape result{split == std::string::npos ? "" : word.substr(0, split)};
  const char* end = word.data() + word.size();
  for (const char* at = word.data() + (split + 1); at != end;) {
    int64_t extent = -1;
    at = std::from_chars(at, end, extent).ptr;
    if (extent < 0 || result.shape.rank() == Shape::max_rank ||
        (at != end && *at != ',' && *at != 'x')) {
      throw UsageError(
          fmt::format("--shape is \"{}\", expected extents such as 1,224,224,3", word));
    }
    result.shape.push_back(extent);
    if (at != end) ++at;
  }
  return result;
}

// An option whose value is one of a few words.
template <class Target, class Value>
CLI::Option* add_choice(CLI::App& command, const std::string& name, Target& target,
                        const std::map<std::string, Value>& choices, const std::string& help) {
  Words words;
  for (const auto& choice : choices) words.push_back(choice.first);
  const std::string listed = CLI::detail::join(words, "|");
  const auto choose = [=, &target](const std::string& word) {
    if (!choices.contains(word)) {
      throw UsageError(
          fmt::format("{} is \"{}\", expected {}{}", name, word, listed, suggestion(word, words)));
    }
    target = choices.at(word);
  };
  return command.add_option_function<std::string>(name, choose, help)->option_text(listed);
}

// An option whose value is a number from `least` to `most`.
template <class Target>
CLI::Option* add_number(CLI::App& command, const std::string& name, Target& target, double least,
                        double most, const std::string& help) {
  constexpr bool whole = std::is_integral_v<Target>;
  const auto read = [=, &target](const std::string& word) {
    double value = NAN;
    const char* end = word.data() + word.size();
    if (std::from_chars(word.data(), end, value).ptr != end || !(value >= least && value <= most) ||
        (whole && value != std::floor(value))) {
      throw UsageError(fmt::format("{} is \"{}\", expected a {}number from {} to {}", name, word,
                                   whole ? "whole " : "", least, most));
    }
    target = static_cast<Target>(value);
  };
  return command.add_option_function<std::string>(name, read, help)->option_text(whole ? "N" : "X");
}

// An option that may be given many times.
template <class Item>
CLI::Option* add_list(CLI::App& command, const std::string& name, std::vector<Item>& target,
                      Item (*parse)(const std::string&), const std::string& help) {
  const auto read = [parse, &target](const Words& words) {
    for (const std::string& word : words) target.push_back(parse(word));
  };
  return command.add_option_function<Words>(name, read, help);
}

void add_load_options(CLI::App& command, LoadOptions& load) {
  command.option_defaults()->group("Loading");
  command
      .add_option("--output", load.outputs, "A tensor to compute, in place of the model's outputs")
      ->option_text("NAME")
      ->allow_extra_args(false);
  command.add_option("--weights", load.weights, "A separate weights file")->option_text("FILE");
  command.add_option("--signature", load.signature, "The entry point, in a file that has several")
      ->option_text("NAME");
  command.add_option("--device", load.device, "Where to run; by default the CPU")
      ->option_text("cpu|gl|cuda");
  add_number(command, "--threads", load.threads, 0, 4096,
             "The most threads to use; by default one for each core");
  add_choice<Precision, Precision>(command, "--precision", load.precision,
                                   {{"f32", Precision::f32}, {"half", Precision::half}},
                                   "The model's own, or the device's fastest 16-bit float");
  command.add_option("--extension", load.extensions, "A shared library that supplies operators")
      ->option_text("LIB")
      ->allow_extra_args(false);
  command
      .add_option("--memory-limit", load.memory_limit,
                  "The most memory for the load or a run: 512M, 2G")
      ->transform(CLI::AsSizeValue(false))
      ->option_text("SIZE");
}

void add_picture_options(CLI::App& command, PictureOptions& picture) {
  command.option_defaults()->group("Pictures");
  add_choice<std::optional<PixelRange>, PixelRange>(command, "--pixels", picture.pixels,
                                                    {{"0:255", PixelRange::bytes},
                                                     {"0:1", PixelRange::unit},
                                                     {"-1:1", PixelRange::signed_unit},
                                                     {"imagenet", PixelRange::imagenet}},
                                                    "The range that the model was trained on");
  command.add_flag("--bgr", picture.bgr, "Give the channels as blue, green, red");
  add_number(command, "--crop", picture.crop, 0.01, 1,
             "Keep the proportions and take this share of the centre");
  command.add_flag("--bicubic", picture.bicubic, "Resize with a cubic filter, not a linear one");
}

void add_inputs(CLI::App& command, Arguments& arguments) {
  add_list(command, "--input", arguments.inputs, parse_file, "A .npy, .npz, PNG or JPEG file")
      ->option_text("[NAME=]FILE...");
}

void add_shapes(CLI::App& command, Arguments& arguments, const std::string& help) {
  add_list(command, "--shape", arguments.shapes, parse_shape, help)
      ->option_text("[NAME=]1,28,28,1")
      ->allow_extra_args(false);
}

void add_given_or_random_inputs(CLI::App& command, Arguments& arguments) {
  add_inputs(command, arguments);
  add_shapes(command, arguments, "The shape of a random input");
  add_number(command, "--seed", arguments.seed, 0, UINT32_MAX, "The seed of the random inputs");
}

void add_json(CLI::App& command, Arguments& arguments) {
  command.add_flag("--json", arguments.json, "Print JSON");
}

CLI::App& add_command(CLI::App& app, Arguments& arguments, const std::string& name,
                      Status (*function)(const Arguments&), const std::string& help,
                      const Words& examples) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.group("Commands");
  command.callback([&arguments, function] { arguments.command = function; });
  command.add_option("MODEL", arguments.model, "A model file, or a SavedModel folder")
      ->required()
      ->option_text(" ");
  std::string footer = "Examples:";
  for (const std::string& example : examples) footer += "\n  forerun " + name + " " + example;
  return *command.footer(footer);
}

void add_run(CLI::App& app, Arguments& arguments) {
  CLI::App& run = add_command(
      app, arguments, "run", run_command, "Run a model on arrays or pictures",
      {"digits.h5 --input seven.npy", "digits.h5 --input images.npy --batch 16 --save scores.npz",
       "digits.h5 --input seven.png --pixels 0:1 --top 3 --labels labels.txt",
       "digits.h5 --input image=seven.npy --output features"});
  add_inputs(run, arguments);
  run.add_option("--save", arguments.save, "Write the outputs, under their names")
      ->option_text("OUT.npz");
  add_number(run, "--batch", arguments.batch, 1, 1e9, "Run this many rows or pictures at a time");
  CLI::Option* top = add_number(run, "--top", arguments.top, 1, 1e9,
                                "Print the highest scores in each row of the first output");
  run.add_option("--labels", arguments.labels, "The classes' names, one on each line")
      ->option_text("FILE")
      ->needs(top);
  add_picture_options(run, arguments.picture);
  add_load_options(run, arguments.load);
}

void add_inspect(CLI::App& app, Arguments& arguments) {
  CLI::App& inspect = add_command(
      app, arguments, "inspect", inspect_command, "Show a model's inputs, outputs and layers",
      {"digits.h5", "digits.h5 --shape 64,8,8,1 --json", "digits.h5 --draw graph.svg"});
  add_shapes(inspect, arguments, "The shape of an input; by default a batch of one");
  add_json(inspect, arguments);
  inspect.add_option("--draw", arguments.draw, "Draw the graph; also as .png, .pdf or .dot")
      ->option_text("GRAPH.svg");
  add_load_options(inspect, arguments.load);
}

void add_compare(CLI::App& app, Arguments& arguments) {
  CLI::App& compare = add_command(
      app, arguments, "compare", compare_command,
      "Compare two files, or one on two devices or precisions",
      {"digits.h5 digits.tflite", "digits.h5 digits.tflite --input seven.npy --tolerance 1e-5",
       "digits.h5 --precision half --tolerance 0.05"});
  compare.add_option("OTHER", arguments.other, "Another file; or else MODEL, on --device")
      ->option_text(" ");
  add_given_or_random_inputs(compare, arguments);
  add_number(compare, "--trials", arguments.trials, 1, 1e6,
             "How many random inputs to try; by default 8");
  add_number(compare, "--tolerance", arguments.tolerance, 0, 1e30,
             "The share of an output's largest value; by default 1e-4");
  compare.add_option("--other-weights", arguments.other_weights, "OTHER's separate weights file")
      ->option_text("FILE");
  compare.add_option("--other-output", arguments.other_outputs, "OTHER's name for an --output")
      ->option_text("NAME")
      ->allow_extra_args(false);
  add_json(compare, arguments);
  add_picture_options(compare, arguments.picture);
  add_load_options(compare, arguments.load);
}

void add_bench(CLI::App& app, Arguments& arguments) {
  CLI::App& bench = add_command(app, arguments, "bench", bench_command, "Time a model",
                                {"digits.h5", "digits.h5 --shape 64,8,8,1 --threads 1 --profile"});
  add_given_or_random_inputs(bench, arguments);
  add_number(bench, "--seconds", arguments.seconds, 0, 3600, "How long to run; by default 1");
  bench.add_flag("--profile", arguments.profile, "Also time each step");
  add_json(bench, arguments);
  add_picture_options(bench, arguments.picture);
  add_load_options(bench, arguments.load);
}

// CLI11's complaint, unless a word that it did not know explains it better.
std::string complaint(CLI::App& app, const CLI::ParseError& error) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  const Words unknown =
      chosen.empty() || !app.remaining().empty() ? app.remaining() : chosen[0]->remaining();
  Words known;
  if (chosen.empty()) {
    for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
    if (unknown.empty()) return "a command is needed: " + CLI::detail::join(known, ", ");
  }
  if (unknown.empty()) return error.what();
  for (const CLI::Option* option : (chosen.empty() ? app : *chosen[0]).get_options()) {
    known.push_back(option->get_name());
  }
  const std::string& word = unknown[0];
  const char* what = word.starts_with('-') ? "unknown option"
                     : chosen.empty()      ? "unknown command"
                                           : "unexpected argument";
  return fmt::format("{} \"{}\"{}", what, word, suggestion(word.substr(0, word.find('=')), known));
}

}  // namespace

std::optional<Arguments> parse_arguments(int count, const char* const* words) {
  Arguments arguments;
  CLI::App app("Runs Keras, TensorFlow, TFLite, OpenVINO IR and ONNX files as they are.",
               "forerun");
  app.set_version_flag("--version", fmt::format("forerun {}", version()), "Print the version");
  app.set_help_flag("-h,--help", "Print this help");
  app.get_formatter()->column_width(36);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.get_formatter()->label("Positionals", "Arguments");
  app.require_subcommand(1);
  add_run(app, arguments);
  add_inspect(app, arguments);
  add_bench(app, arguments);
  add_compare(app, arguments);
  app.add_subcommand("devices", "List the devices that --device can name")
      ->group("Commands")
      ->callback([&] { arguments.command = devices_command; });
  app.footer(
      "`forerun COMMAND --help` gives a command's options, with examples.\n"
      "Exit status: 0 done, 1 compare found a difference, 2 wrong usage,\n"
      "3 a model, input or device that cannot be used.");
  try {
    app.parse(count, words);
  } catch (const CLI::Success& answer) {
    app.exit(answer);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw UsageError(complaint(app, error));
  }
  return arguments;
}

}  // namespace forerun::cli
