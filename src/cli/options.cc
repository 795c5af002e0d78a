#include "cli/options.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <cmath>

#include "forerun/model.h"
#include "forerun/text.h"

namespace forerun::cli {
namespace {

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

double parse_number(const std::string& option, const std::string& word, double least, double most,
                    bool whole) {
  double value = NAN;
  const char* end = word.data() + word.size();
  if (std::from_chars(word.data(), end, value).ptr != end || !(value >= least && value <= most) ||
      (whole && value != std::floor(value))) {
    throw UsageError(fmt::format("{} is \"{}\", expected a {}number from {} to {}", option, word,
                                 whole ? "whole " : "", least, most));
  }
  return value;
}

void Options::describe(const std::string& help, const Words& examples) {
  command_.description(help);
  std::string footer = examples.empty() ? "" : "Examples:";
  for (const std::string& example : examples) {
    footer += fmt::format("\n  forerun {} {}", command_.get_name(), example);
  }
  command_.footer(footer);
}

void Options::group(const std::string& heading) { command_.option_defaults()->group(heading); }

void Options::argument(const std::string& name, std::string& target, const std::string& help,
                       bool required) {
  command_.add_option(name, target, help)->required(required)->option_text(" ");
}

void Options::arguments(const std::string& name, Words& target, const std::string& help) {
  command_.add_option(name, target, help)->required()->option_text("...");
}

void Options::flag(const std::string& name, bool& target, const std::string& help) {
  command_.add_flag(name, target, help);
}

void Options::once(const std::string& name, const std::string& value, const std::string& help,
                   const Reader& read) {
  command_.add_option_function<std::string>(name, read, help)->option_text(value);
}

void Options::repeated(const std::string& name, const std::string& value, const std::string& help,
                       const Reader& read) {
  const auto read_all = [read](const Words& words) {
    for (const std::string& word : words) read(word);
  };
  command_.add_option_function<Words>(name, read_all, help)
      ->option_text(value)
      ->allow_extra_args(value.ends_with("..."));
}

void Options::text(const std::string& name, const std::string& value, std::string& target,
                   const std::string& help) {
  once(name, value, help, [&target](const std::string& word) { target = word; });
}

void Options::texts(const std::string& name, const std::string& value, Words& target,
                    const std::string& help) {
  repeated(name, value, help, [&target](const std::string& word) { target.push_back(word); });
}

void Options::size(const std::string& name, size_t& target, const std::string& help) {
  command_.add_option(name, target, help)->transform(CLI::AsSizeValue(false))->option_text("SIZE");
}

void Options::one_of(const std::string& name, const Words& words, const std::string& help,
                     const Reader& read) {
  const std::string listed = CLI::detail::join(words, "|");
  once(name, listed, help, [=](const std::string& word) {
    if (std::find(words.begin(), words.end(), word) == words.end()) {
      throw UsageError(
          fmt::format("{} is \"{}\", expected {}{}", name, word, listed, suggestion(word, words)));
    }
    read(word);
  });
}

Action parse_command_line(std::span<const Command> commands, int count, const char* const* words) {
  CLI::App app("Runs Keras, TensorFlow, TFLite, OpenVINO IR and ONNX files as they are.",
               "forerun");
  app.set_version_flag("--version", fmt::format("forerun {}", version()), "Print the version");
  app.set_help_flag("-h,--help", "Print this help");
  app.get_formatter()->column_width(36);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.get_formatter()->label("Positionals", "Arguments");
  app.require_subcommand(1);
  Action chosen;
  for (const Command& command : commands) {
    CLI::App& subcommand = *app.add_subcommand(command.name)->group("Commands");
    Options options(subcommand);
    subcommand.callback([&chosen, action = command.declare(options)] { chosen = action; });
  }
  app.footer(
      "`forerun COMMAND --help` gives a command's options, with examples.\n"
      "Exit status: 0 done, 1 compare found a difference, 2 wrong usage,\n"
      "3 a model, input or device that cannot be used.");
  try {
    app.parse(count, words);
  } catch (const CLI::Success& answer) {
    app.exit(answer);
  } catch (const CLI::ParseError& error) {
    throw UsageError(complaint(app, error));
  }
  return chosen;
}

}  // namespace forerun::cli
