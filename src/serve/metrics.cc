#include "serve/metrics.h"

#include <fmt/core.h>

#include "forerun/text.h"

#include "platform/system.h"

namespace forerun::serve {
namespace {

std::string heading(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP {0} {2}\n# TYPE {0} {1}\n", name, type, help);
}

std::string label(const ModelMetrics& metrics) {
  std::string text = "model=\"";
  for (const char letter : printable(metrics.model)) {
    if (letter == '"' || letter == '\\') text += '\\';
    text += letter;
  }
  return text + '"';
}

std::string histogram(const ModelMetrics& metrics) {
  const std::string model = label(metrics);
  uint64_t all = 0;
  for (const auto& [status, count] : metrics.requests) all += count;
  std::string text;
  for (size_t index = 0; index < metrics.within.size(); ++index) {
    text += fmt::format("forerun_request_seconds_bucket{{{},le=\"{}\"}} {}\n", model,
                        ModelMetrics::bounds[index], metrics.within[index]);
  }
  return text + fmt::format(
                    "forerun_request_seconds_bucket{{{0},le=\"+Inf\"}} {1}\n"
                    "forerun_request_seconds_sum{{{0}}} {2}\n"
                    "forerun_request_seconds_count{{{0}}} {1}\n",
                    model, all, metrics.seconds);
}

}  // namespace

void ModelMetrics::count_request(int status, double duration) {
  ++requests[status];
  seconds += duration;
  for (size_t index = 0; index < bounds.size(); ++index)
    within[index] += duration <= bounds[index] ? 1 : 0;
}

std::string prometheus_text(std::span<const ModelMetrics> models) {
  std::string text = heading("forerun_requests_total", "counter", "Inference requests, by status.");
  for (const ModelMetrics& metrics : models) {
    for (const auto& [status, count] : metrics.requests) {
      text += fmt::format("forerun_requests_total{{{},code=\"{}\"}} {}\n", label(metrics), status,
                          count);
    }
  }
  text +=
      heading("forerun_request_seconds", "histogram", "From a request's arrival to its answer.");
  for (const ModelMetrics& metrics : models) text += histogram(metrics);

  const auto add = [&](std::string_view name, std::string_view type, std::string_view help,
                       uint64_t ModelMetrics::*value) {
    text += heading(name, type, help);
    for (const ModelMetrics& metrics : models) {
      text += fmt::format("{}{{{}}} {}\n", name, label(metrics), metrics.*value);
    }
  };
  add("forerun_runs_total", "counter", "Runs of a model. A batch is one.", &ModelMetrics::runs);
  add("forerun_waiting_requests", "gauge", "Requests in the queue.", &ModelMetrics::waiting);
  add("forerun_open_sequences", "gauge", "States that are kept for clients.",
      &ModelMetrics::sequences);
  return text + heading("process_resident_memory_bytes", "gauge", "Resident memory.") +
         fmt::format("process_resident_memory_bytes {}\n", resident_bytes());
}

}  // namespace forerun::serve
