#include "serve/routes.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "io/value_text.h"

namespace forerun::serve {
namespace {

using Path = std::vector<std::string>;

// The parts between slashes, with their %XX decoded, and without the query.
Path split_path(std::string_view target) {
  target = target.substr(0, target.find('?'));
  Path parts(1);
  for (const char* at = target.begin(); at != target.end(); ++at) {
    uint8_t code = 0;
    if (*at == '/') {
      parts.emplace_back();
    } else if (*at == '%' && target.end() - at > 2 &&
               std::from_chars(at + 1, at + 3, code, 16).ptr == at + 3) {
      parts.back() += static_cast<char>(code);
      at += 2;
    } else {
      parts.back() += *at;
    }
  }
  std::erase(parts, "");
  return parts;
}

void expect_method(const Request& request, const std::string& method) {
  if (request.method != method) throw Rejection{405, "this path takes " + method};
}

[[noreturn]] void no_such_path() {
  throw Rejection{404, "there is no such path; a model runs at POST /v2/models/NAME/infer"};
}

// Takes "v2/models/NAME", and a version after it, off the front of `path`.
ServedModel& take_model(std::list<ServedModel>& models, Path& path) {
  const auto found = std::ranges::find(models, path[2], &ServedModel::name);
  if (found == models.end()) {
    std::string names;
    for (const ServedModel& model : models) names += (names.empty() ? "" : ", ") + model.name();
    throw Rejection{404, fmt::format("there is no model \"{}\", only {}", path[2], names)};
  }
  const bool has_version = path.size() >= 5 && path[3] == "versions";
  if (has_version && path[4] != "1") throw Rejection{404, "a model has only the version 1"};
  path.erase(path.begin(), path.begin() + (has_version ? 5 : 3));
  return *found;
}

Response describe_model(const ServedModel& model, const Path& rest, const Request& request) {
  if (!rest.empty() && rest != Path{"ready"}) no_such_path();
  expect_method(request, "GET");
  if (rest.empty()) return metadata_response(model.name(), model.model());
  return {.body = fmt::format(R"({{"name":{},"ready":true}})", io::json_string(model.name()))};
}

Response describe_server(const std::list<ServedModel>& models, const Path& path,
                         const Request& request) {
  if (path == Path{"v2", "repository", "index"}) {
    std::string list;
    for (const ServedModel& model : models) {
      list += fmt::format(R"({}{{"name":{},"version":"1","state":"READY"}})",
                          list.empty() ? "" : ",", io::json_string(model.name()));
    }
    return {.body = "[" + list + "]"};
  }
  Response response;
  if (path == Path{"v2"}) {
    response.body = fmt::format(
        R"({{"name":"forerun","version":"{}","extensions":["binary_tensor_data","sequence"]}})",
        version());
  } else if (path == Path{"v2", "health", "live"} || path == Path{"v2", "health", "ready"}) {
    response.body = fmt::format(R"({{"{}":true}})", path[2]);
  } else if (path == Path{"metrics"}) {
    std::vector<ModelMetrics> metrics;
    for (const ServedModel& model : models) metrics.push_back(model.metrics());
    response = {.body = prometheus_text(metrics), .content_type = "text/plain; version=0.0.4"};
  } else {
    no_such_path();
  }
  expect_method(request, "GET");
  return response;
}

}  // namespace

void route(std::list<ServedModel>& models, Request request, Respond respond) {
  ServedModel* runner = nullptr;
  Response response;
  try {
    Path path = split_path(request.target);
    if (path.size() < 3 || path[0] != "v2" || path[1] != "models") {
      response = describe_server(models, path, request);
    } else if (ServedModel& model = take_model(models, path); path != Path{"infer"}) {
      response = describe_model(model, path, request);
    } else {
      expect_method(request, "POST");
      const std::string_view encoding = request.header("Content-Encoding");
      if (!encoding.empty() && encoding != "identity")
        throw Rejection{415, "send the request uncompressed"};
      runner = &model;
    }
  } catch (...) {
    response = current_error_response();
  }
  runner ? runner->submit(std::move(request), std::move(respond)) : respond(std::move(response));
}

}  // namespace forerun::serve
