// One pass through the main graph or through a function, which lowers only the nodes it needs.
#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "import/tensorflow/session.h"

namespace forerun::import::tensorflow {

class CallFrame {
 public:
  // Replaces those of a node's results that are fed from outside.
  using Feeding = std::function<void(int node, Items& results)>;

  CallFrame(Session& session, const Network& network, const Regions& regions, Feeding feed = {});

  void set(int node, Items results);
  void run(const std::vector<int>& nodes);
  Items evaluate(const std::vector<Endpoint>& tensors);

 private:
  Item item(Endpoint tensor) const;
  Items items(const std::vector<Endpoint>& tensors) const;
  const Region& region(int closer);
  void visit(int node);
  void forget(const Region& region);
  Items reach(const Region& region) const;
  Items lower_branches(const Region& region);
  Items lower_loop(const Region& region);

  Session& session_;
  const Network& network_;
  const Regions& regions_;
  Feeding feed_;
  std::vector<Items> results_;
  std::vector<Mark> marks_;
  std::unordered_map<int, Region> found_regions_;
};

}  // namespace forerun::import::tensorflow
