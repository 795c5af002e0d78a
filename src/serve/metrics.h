// What the server counts, in Prometheus's text format.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>

namespace forerun::serve {

struct ModelMetrics {
  static constexpr std::array bounds = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,
                                        0.25,  0.5,    1.0,   2.5,  10.0,  60.0};

  void count_request(int status, double duration);

  std::string model;
  std::map<int, uint64_t> requests{{200, 0}};    // By status.
  std::array<uint64_t, bounds.size()> within{};  // The requests that took at most each bound.
  double seconds = 0;
  uint64_t runs = 0;
  uint64_t waiting = 0;
  uint64_t sequences = 0;
};

std::string prometheus_text(std::span<const ModelMetrics> models);

}  // namespace forerun::serve
