// What a model file holds, whether or not it can run.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "forerun/export.h"
#include "forerun/load_options.h"
#include "forerun/near_miss.h"
#include "forerun/step_time.h"
#include "forerun/tensor_info.h"

namespace forerun {

// A layer or operator of the file that the outputs need.
struct LayerInfo {
  std::string name;
  std::string kind;
  // What it reads: the positions of other layers, and of the model's inputs.
  std::vector<size_t> from_layers;
  std::vector<size_t> from_inputs;
  // Empty where they are not known. A tensor that cannot be asked for has no name.
  std::vector<TensorInfo> outputs;
  // The numbers in its weights as it computes with them: a batch norm has two for each channel.
  int64_t parameters = 0;
  // Two for each multiply-add of its convolutions and matrix products, as far as shapes are known.
  // The body of a loop counts once.
  double flops = 0;
  // It passes a tensor on as it is, as Dropout does. Other layers read past it.
  bool does_nothing = false;
  // Why it cannot run, if the fault is its own.
  std::string problem;
  // Where it runs, if that was asked of a device other than the CPU.
  std::string device;
};

struct Inspection {
  std::string format;
  std::vector<TensorInfo> inputs;
  // An output that cannot be computed has no shape, and its type means nothing.
  std::vector<TensorInfo> outputs;
  // The position of the layer that gives each output, or -1.
  std::vector<int64_t> output_layers;
  // In an order in which they can run, and for a batch of one if the batch size is free.
  std::vector<LayerInfo> layers;
  // For each input that holds indices into a table, such as tokens, the number of its rows.
  std::map<std::string, int64_t> table_sizes;
  // Why the model cannot be loaded. Empty if it can.
  std::string problem;
  // The rest is known only of a model that can be imported. See `Model`.
  Metadata metadata;
  std::vector<std::string> signatures;
  std::vector<TensorInfo> state;
  bool state_is_doubtful = false;
  bool input_order_known = true;
};

// What Forerun makes of a model.
struct Optimized {
  // The graph after the passes, one op to a line with its fields, and with every branch.
  std::string graph;
  // The steps of one run on zeros, in order, with a loop's once. Their times are of a first run.
  std::vector<StepTime> steps;
  // Why there are no steps, where the model does not run on those inputs.
  std::string problem;
  std::vector<NearMiss> near_misses;
};

// Shapes for inputs, by name. The name may be empty where the model has one input.
using InputShapes = std::map<std::string, Shape>;

// Throws only if the file cannot be read as far as its layers.
FORERUN_API Inspection inspect(const std::filesystem::path& path, const LoadOptions& options = {},
                               const InputShapes& shapes = {});

// Loads the model, and throws as `Model::load` does. A free extent that `shapes` leaves open is 1.
FORERUN_API Optimized inspect_optimized(const std::filesystem::path& path,
                                        const LoadOptions& options = {},
                                        const InputShapes& shapes = {});

// The graph in Graphviz's DOT language.
FORERUN_API std::string to_dot(const Inspection& inspection);

}  // namespace forerun
