// The one exception that Forerun throws.
#pragma once

#include <stdexcept>
#include <string>

#include "forerun/export.h"

namespace forerun {

// A failure, with a message that names the file, the layer and the value at fault.
class FORERUN_API Error : public std::runtime_error {
 public:
  enum class Kind {
    usage,          // The caller's arguments, input files or tensors are wrong.
    invalid_model,  // The model file is unreadable or contradicts itself.
    unsupported,    // The model is valid, but Forerun cannot compute it rightly.
    limit,          // A size or a count is past a stated limit.
    device,         // The device is missing or has failed.
    cancelled,      // The run was asked to stop.
    timed_out,      // The run has passed its deadline.
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  Kind kind() const { return kind_; }

  // The same failure, with "`place`: " before its message.
  Error within(const std::string& place) const { return {kind_, place + ": " + what()}; }

 private:
  Kind kind_;
};

}  // namespace forerun
