#include "platform/shared_library.h"

#include <dlfcn.h>

#include "core/fail.h"

namespace forerun {

SharedLibrary::SharedLibrary(const std::string& file, std::string_view role)
    : handle_(dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL)), role_(role) {
  if (handle_ == nullptr) fail(Error::Kind::device, "{} cannot be loaded: {}", role, dlerror());
}

void* SharedLibrary::find(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) fail(Error::Kind::device, "{} is too old: it lacks {}", role_, symbol);
  return address;
}

}  // namespace forerun
