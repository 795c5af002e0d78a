// What the commands that write a model have in common.
#pragma once

#include <string>

#include "cli/arguments.h"
#include "cli/terminal.h"
#include "forerun/convert.h"

namespace forerun::cli {

struct ConvertArguments : Arguments {
  std::string save;
};

void declare_target(Options& options, ConvertArguments& arguments);
// Throws unless --save names an ONNX file.
void check_target(const ConvertArguments& arguments);
void add_sizes(Table& table, const ConvertArguments& arguments, const Converted& converted);

}  // namespace forerun::cli
