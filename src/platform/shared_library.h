// Opens libraries when they are first needed, so that nothing links against them.
#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace forerun {

// A library that the user names by its path. It stays loaded for as long as the pointer is held.
// Throws a usage error that gives the loader's reason.
std::shared_ptr<void> open_user_library(const std::string& path, std::string_view role);
// Null where the library lacks it.
void* find_symbol(const std::shared_ptr<void>& library, const char* symbol);

// A driver's library. It stays loaded for the life of the process. Failures are device errors.
class SharedLibrary {
 public:
  // `role` says what the file is: "NVIDIA's driver".
  SharedLibrary(const std::string& file, std::string_view role);

  void* find(const char* symbol) const;

 private:
  void* handle_;
  std::string role_;
};

// A function of a library: `Symbol<decltype(cuInit)> init{library, "cuInit"}`.
template <class Signature>
class Symbol;

template <class Result, class... Args>
class Symbol<Result(Args...)> {
 public:
  template <class Library>
  Symbol(const Library& library, const char* name)
      : name_(name), function_(reinterpret_cast<Result (*)(Args...)>(library.find(name))) {}

  Result operator()(Args... args) const { return function_(args...); }
  const char* name() const { return name_; }

 private:
  const char* name_;
  Result (*function_)(Args...);
};

}  // namespace forerun
