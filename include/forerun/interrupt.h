// One check for every run of the process.
#pragma once

#include "forerun/export.h"

namespace forerun {

// Stands in for `RunOptions::check` in each run that has none.
FORERUN_API void set_interrupt_check(void (*check)());

}  // namespace forerun
