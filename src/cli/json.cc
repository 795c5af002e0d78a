#include "cli/json.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace forerun::cli {
namespace {

using Json = nlohmann::ordered_json;

// Written in ASCII, so that no name acts on a terminal. Bytes that are not UTF-8 become U+FFFD.
void print(const Json& json) {
  fmt::print("{}\n", json.dump(2, ' ', true, Json::error_handler_t::replace));
}

}  // namespace

void print_json(const Model& model, double load_ms, const Benchmark& benchmark) {
  Json json = {{"load_ms", load_ms},
               {"first_run_ms", benchmark.first_run_ms},
               {"median_ms", benchmark.median_ms},
               {"fastest_ms", benchmark.fastest_ms},
               {"p90_ms", benchmark.p90_ms},
               {"runs", benchmark.runs},
               {"peak_rss_mb", benchmark.peak_rss_mb},
               {"threads", model.threads()},
               {"device", model.device()},
               {"isa", isa()}};
  if (benchmark.steps) json["steps"] = Json::array();
  for (const StepTime& step : benchmark.steps.value_or(std::vector<StepTime>{})) {
    json["steps"].push_back({{"name", step.name},
                             {"op", step.op},
                             {"device", step.device},
                             {"ms", step.ms},
                             {"flops", step.flops}});
  }
  print(json);
}

}  // namespace forerun::cli
