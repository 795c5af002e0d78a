#include "platform/shared_library.h"

#include <dlfcn.h>

#include "core/fail.h"

namespace forerun {

std::shared_ptr<void> open_user_library(const std::string& path, std::string_view role) {
  // Given a bare name, the loader would search the system's folders and not the current one.
  const std::string file = path.find('/') == std::string::npos ? "./" + path : path;
  void* handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) misuse(R"({} "{}" cannot be loaded: {})", role, path, dlerror());
  return {handle, dlclose};
}

void* find_symbol(const std::shared_ptr<void>& library, const char* symbol) {
  return dlsym(library.get(), symbol);
}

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
