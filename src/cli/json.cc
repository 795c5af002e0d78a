#include "cli/json.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "platform/system.h"

namespace forerun::cli {
namespace {

using Json = nlohmann::ordered_json;

// Written in ASCII, so that no name acts on a terminal. Bytes that are not UTF-8 become U+FFFD.
void print(const Json& json) {
  fmt::print("{}\n", json.dump(2, ' ', true, Json::error_handler_t::replace));
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

// A free extent is null, and so is a shape whose rank is open.
Json to_json(const TensorInfo& tensor) {
  Json json = {{"name", text_or_null(tensor.name)},
               {"dtype", to_string(tensor.dtype)},
               {"shape", tensor.shape ? Json::array() : Json()}};
  for (const int64_t extent : tensor.shape.value_or(Shape())) {
    json["shape"].push_back(extent == Shape::free ? Json() : Json(extent));
  }
  if (const auto& given = tensor.quantization) {
    json["quantization"] = {{"scale", given->scale}, {"zero_point", given->zero_point}};
  }
  if (!tensor.aliases.empty()) json["aliases"] = tensor.aliases;
  if (!tensor.labels.empty()) json["labels"] = tensor.labels;
  return json;
}

Json to_json(const std::vector<StepTime>& steps) {
  Json json = Json::array();
  for (const StepTime& step : steps) {
    json.push_back({{"name", step.name},
                    {"op", step.op},
                    {"device", step.device},
                    {"ms", step.ms},
                    {"flops", step.flops}});
  }
  return json;
}

Json to_json(const Optimized& optimized) {
  Json misses = Json::array();
  for (const NearMiss& miss : optimized.near_misses) {
    misses.push_back({{"name", miss.layer}, {"fusion", miss.fusion}, {"reason", miss.reason}});
  }
  return {{"graph", optimized.graph},
          {"problem", text_or_null(optimized.problem)},
          {"steps", to_json(optimized.steps)},
          {"near_misses", misses}};
}

Json to_json(const std::vector<TensorInfo>& tensors) {
  Json json = Json::array();
  for (const TensorInfo& tensor : tensors) json.push_back(to_json(tensor));
  return json;
}

Json to_json(const LayerInfo& layer, const Inspection& inspection) {
  Json sources = Json::array();
  for (const size_t from : layer.from_inputs) sources.push_back(inspection.inputs[from].name);
  for (const size_t from : layer.from_layers) sources.push_back(inspection.layers[from].name);
  return {{"name", layer.name},
          {"op", layer.kind},
          {"inputs", sources},
          {"outputs", to_json(layer.outputs)},
          {"parameters", layer.parameters},
          {"flops", layer.flops},
          {"device", text_or_null(layer.device)},
          {"problem", text_or_null(layer.problem)}};
}

// An infinite error is null.
Json to_json(const Difference& difference) {
  return {{"first", difference.first ? to_json(*difference.first) : Json()},
          {"second", difference.second ? to_json(*difference.second) : Json()},
          {"transposed", difference.transposed},
          {"error", difference.error},
          {"relative_error", difference.relative_error}};
}

}  // namespace

void print_json(const Inspection& inspection, const std::optional<Optimized>& optimized) {
  Json layers = Json::array();
  int64_t parameters = 0;
  double flops = 0;
  for (const LayerInfo& layer : inspection.layers) {
    layers.push_back(to_json(layer, inspection));
    parameters += layer.parameters;
    flops += layer.flops;
  }
  Json metadata = Json::object();
  for (const auto& [key, text] : inspection.metadata) metadata[key] = text;
  Json json = {{"format", inspection.format},
               {"problem", text_or_null(inspection.problem)},
               {"inputs", to_json(inspection.inputs)},
               {"outputs", to_json(inspection.outputs)},
               {"input_order_known", inspection.input_order_known},
               {"state", to_json(inspection.state)},
               {"state_is_doubtful", inspection.state_is_doubtful},
               {"signatures", inspection.signatures},
               {"metadata", metadata},
               {"parameters", parameters},
               {"flops", flops},
               {"layers", layers}};
  if (optimized) json["optimized"] = to_json(*optimized);
  print(json);
}

void print_json(const std::vector<Difference>& differences,
                const std::optional<Divergence>& divergence, double tolerance, bool equal) {
  Json json = {{"equal", equal}, {"tolerance", tolerance}, {"outputs", Json::array()}};
  for (const Difference& difference : differences) json["outputs"].push_back(to_json(difference));
  if (divergence) {
    json["first_divergence"] = {{"name", divergence->layer.name},
                                {"op", divergence->layer.kind},
                                {"relative_error", divergence->difference.relative_error}};
  }
  print(json);
}

void print_json(const Model& model, double load_ms, const DecoderTiming& timing) {
  print({{"load_ms", load_ms},
         {"prompt_tokens", timing.prompt_tokens},
         {"prompt_tokens_per_second", timing.prompt_rate()},
         {"new_tokens", timing.new_tokens},
         {"new_tokens_per_second", 1000 / timing.token_ms},
         {"peak_rss_mb", peak_memory_mb()},
         {"threads", model.threads()},
         {"device", model.device()},
         {"isa", isa()}});
}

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
  if (benchmark.steps) json["steps"] = to_json(*benchmark.steps);
  print(json);
}

}  // namespace forerun::cli
