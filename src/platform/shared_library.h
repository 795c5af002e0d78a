// Opens a driver's library when it is first needed, so that nothing links against it.
#pragma once

#include <string>
#include <string_view>

namespace forerun {

// It stays loaded for the life of the process. Failures are device errors.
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
