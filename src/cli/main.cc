#include <cstdio>
#include <new>

#include "cli/commands.h"
#include "cli/terminal.h"

namespace forerun::cli {
namespace {

Status report(Status status, std::string_view message) {
  print_fault(message);
  if (status == Status::wrong_usage) std::fputs("Try `forerun --help`.\n", stderr);
  return status;
}

Status run_program(int count, const char* const* words) {
  try {
    const Action action = parse_command_line(commands, count, words);
    const Status status = action ? action() : Status::done;
    return std::fflush(stdout) == 0 ? status : report(Status::unusable, "cannot print the results");
  } catch (const UsageError& error) {
    return report(Status::wrong_usage, error.what());
  } catch (const std::bad_alloc&) {
    return report(Status::unusable, "out of memory");
  } catch (const std::exception& error) {
    return report(Status::unusable, error.what());
  }
}

}  // namespace
}  // namespace forerun::cli

int main(int count, char** words) {
  return static_cast<int>(forerun::cli::run_program(count, words));
}
