#include "forerun/model.h"
#include "kernels/isa.h"

namespace forerun {

std::string_view isa() { return to_string(kernels::active_isa()); }

std::string_view version() { return FORERUN_VERSION; }

}  // namespace forerun
