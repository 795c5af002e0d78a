// A way to stop a model that is in a long loop.
#pragma once

#include "forerun/export.h"

namespace forerun {

// While a loop of any model runs, `check` is called every few hundredths of a second on the thread
// that called `run`. What it throws ends the run, and leaves the model's state as it was.
FORERUN_API void set_interrupt_check(void (*check)());

}  // namespace forerun
