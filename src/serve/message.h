// HTTP requests and responses, as plain values.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace forerun::serve {

using Headers = std::vector<std::pair<std::string, std::string>>;

struct Request {
  std::string method;
  std::string target;
  Headers headers;
  std::string body;

  // Empty if there is no such header. Case does not matter.
  std::string_view header(const char* name) const;
};

struct Response {
  int status = 200;
  std::string body;
  std::string content_type = "application/json";
  Headers headers;
};

// Called once for each request, from any thread.
using Respond = std::function<void(Response)>;

// A request that gets an error with this status.
struct Rejection {
  int status;
  std::string message;
};

// {"error": message}
Response error_response(int status, std::string_view message);

// For the exception that is being handled.
Response current_error_response();

}  // namespace forerun::serve
