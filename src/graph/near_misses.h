// Lets a pass say why it left alone what nearly matched, for `forerun inspect --optimized`.
#pragma once

#include <algorithm>
#include <vector>

#include "forerun/near_miss.h"
#include "graph/builder.h"

namespace forerun {

class NearMisses {
 public:
  // A pass that runs twice misses twice, and is listed once.
  void add(NearMiss miss) {
    if (std::ranges::count(all_, miss) == 0) all_.push_back(std::move(miss));
  }
  const std::vector<NearMiss>& all() const { return all_; }

 private:
  std::vector<NearMiss> all_;
};

// Notes a miss at the layer that the builder is at. It costs nothing unless a model is inspected.
template <class... Args>
void missed(const Builder& builder, std::string_view fusion, fmt::format_string<Args...> reason,
            Args&&... args) {
  if (NearMisses* misses = builder.evaluator().near_misses()) {
    misses->add({builder.layer() ? builder.layer()->name : "", std::string(fusion),
                 fmt::format(reason, std::forward<Args>(args)...)});
  }
}

}  // namespace forerun
