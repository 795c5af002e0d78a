#include "serve/message.h"

#include <strings.h>

#include <new>

#include "forerun/error.h"
#include "io/value_text.h"

namespace forerun::serve {
namespace {

int status_for(Error::Kind kind) {
  switch (kind) {
    case Error::Kind::usage: return 400;
    case Error::Kind::limit: return 413;
    case Error::Kind::timed_out: return 504;
    default: return 500;
  }
}

}  // namespace

std::string_view Request::header(const char* name) const {
  for (const auto& [key, value] : headers) {
    if (strcasecmp(key.c_str(), name) == 0) return value;
  }
  return {};
}

Response error_response(int status, std::string_view message) {
  constexpr size_t longest = 2000;  // It may quote the request.
  Response response{status, R"({"error":)" + io::json_string(message.substr(0, longest)) + "}"};
  if (status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

Response current_error_response() {
  try {
    throw;
  } catch (const Rejection& rejection) {
    return error_response(rejection.status, rejection.message);
  } catch (const Error& error) {
    return error_response(status_for(error.kind()), error.what());
  } catch (const std::bad_alloc&) {
    return error_response(503, "out of memory");
  } catch (const std::exception& error) {
    return error_response(500, error.what());
  }
}

}  // namespace forerun::serve
