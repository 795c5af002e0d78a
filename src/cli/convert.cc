#include "cli/convert.h"

#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/input_files.h"
#include "cli/sources.h"

namespace forerun::cli {
namespace {

Status convert_model(const ConvertArguments& arguments) {
  check_target(arguments);
  Sources(arguments, {}).check_may_write(arguments.save);
  const Converted converted =
      convert(arguments.model, arguments.save, {load_options(arguments, {})});
  Table table("ll");
  add_sizes(table, arguments, converted);
  table.print();
  return Status::done;
}

}  // namespace

void declare_target(Options& options, ConvertArguments& arguments) {
  options.text("--save", "OUT.onnx", arguments.save, "The file to write");
}

void check_target(const ConvertArguments& arguments) {
  if (arguments.save.empty()) throw UsageError("--save OUT.onnx is required");
  if (extension_of(arguments.save) != ".onnx") {
    throw UsageError("models are written as ONNX, so the name after --save must end in .onnx");
  }
}

void add_sizes(Table& table, const ConvertArguments& arguments, const Converted& converted) {
  const auto size = [](uint64_t bytes) {
    return bytes < 100'000 ? fmt::format("{:.1f} kB", static_cast<double>(bytes) / 1e3)
                           : fmt::format("{:.1f} MB", static_cast<double>(bytes) / 1e6);
  };
  table.add({"size", fmt::format("{} -> {}", size(converted.source_bytes), size(converted.bytes))});
  table.add({"saved", fmt::format("{} (ONNX opset {})", arguments.save, converted.opset)});
}

Action convert_command(Options& options) {
  const auto arguments = std::make_shared<ConvertArguments>();
  options.describe("Write a model as ONNX", {"digits.h5 --save digits.onnx",
                                             "digits.h5 --output features --save features.onnx"});
  declare_model(options, *arguments);
  declare_target(options, *arguments);
  declare_loading(options, arguments->load);
  return [arguments] { return convert_model(*arguments); };
}

}  // namespace forerun::cli
