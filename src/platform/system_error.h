// The words for what a system call has just reported.
#pragma once

#include <cerrno>
#include <string>
#include <system_error>

namespace forerun::io {

inline std::string last_system_error() { return std::generic_category().message(errno); }

}  // namespace forerun::io
