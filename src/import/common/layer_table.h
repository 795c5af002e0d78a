// Collects, during an import, what `inspect` shows.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "forerun/inspect.h"
#include "graph/builder.h"

namespace forerun::import {

class LayerTable {
 public:
  struct Tensor {
    TensorInfo info;
    Value value;
  };

  // The inputs that `shapes` names take those shapes.
  explicit LayerTable(InputShapes shapes) : shapes_(std::move(shapes)) {}

  // Forgets the layers so far: an importer may translate a file more than once.
  void start() { idle_layers_.clear(); }

  std::optional<Shape> shape_of(const TensorInfo& input) const;

  // Notes a layer that made no node, and gave `result` when `mark` was the builder's mark.
  void add_idle(std::shared_ptr<const Layer> layer, Value result, ValueId mark);

  // Describes the layers that make the `needed` values.
  void finish(const std::string& format, const std::vector<Tensor>& inputs,
              const std::vector<Tensor>& outputs, const std::vector<Tensor>& named,
              const std::set<ValueId>& needed);

  // Its format is empty until `finish` is called.
  const Inspection& inspection() const { return inspection_; }

 private:
  struct IdleLayer {
    std::shared_ptr<const Layer> layer;
    Value result;
  };

  InputShapes shapes_;
  std::multimap<ValueId, IdleLayer> idle_layers_;  // By mark.
  Inspection inspection_;
};

}  // namespace forerun::import
