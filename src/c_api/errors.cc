#include <new>

#include "c_api/handles.h"

namespace forerun::c_api {
namespace {

// It needs no memory when there is none, and is never freed.
forerun_error out_of_memory{FORERUN_ERROR_LIMIT, "out of memory"};

static_assert(static_cast<int>(Error::Kind::usage) + 1 == FORERUN_ERROR_USAGE &&
              static_cast<int>(Error::Kind::timed_out) + 1 == FORERUN_ERROR_TIMED_OUT);

forerun_error* make_error(int32_t kind, const char* message) noexcept try {
  return new forerun_error{kind, message};
} catch (const std::bad_alloc&) {
  return &out_of_memory;
}

}  // namespace

forerun_error* guarded(FunctionRef<void()> work) noexcept try {
  work();
  return nullptr;
} catch (const Error& error) {
  return make_error(static_cast<int32_t>(error.kind()) + 1, error.what());
} catch (const std::bad_alloc&) {
  return &out_of_memory;
} catch (const std::exception& error) {
  return make_error(FORERUN_ERROR_OTHER, error.what());
} catch (...) {
  return make_error(FORERUN_ERROR_OTHER, "an extension threw an exception of its own");
}

}  // namespace forerun::c_api

const char* forerun_version() { return forerun::version().data(); }

int32_t forerun_error_kind(const forerun_error* error) { return error ? error->kind : 0; }

const char* forerun_error_message(const forerun_error* error) {
  return error ? error->message.c_str() : "";
}

void forerun_error_free(forerun_error* error) {
  if (error != &forerun::c_api::out_of_memory) delete error;
}
