// Reads variables from a checkpoint: PREFIX.index, a sorted table, and PREFIX.data-N-of-M.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "forerun/tensor.h"
#include "import/common/protobuf.h"
#include "import/tensorflow/object_graph.h"
#include "platform/model_files.h"

namespace forerun::import::tensorflow {

class Checkpoint {
 public:
  // The checkpoint that a user names, by its index or by its prefix.
  static Checkpoint named(io::ModelFiles& files, std::string_view path);
  // The one whose prefix counts from the model's folder.
  static Checkpoint beside_model(io::ModelFiles& files, std::string prefix);

  // `slice` is empty, or says which part of a partitioned variable is meant, as RestoreV2 does.
  Tensor tensor(std::string_view key, std::string_view slice = "");
  // None in a checkpoint of TensorFlow 1, whose keys are the names of its variables.
  std::vector<CheckpointObject> objects();

 private:
  using Open = io::ModelFiles::File (io::ModelFiles::*)(const std::string&);
  Checkpoint(io::ModelFiles& files, Open open, std::string prefix);
  void read_index(Proto::Bytes file);

  io::ModelFiles* files_;
  Open open_;
  std::string prefix_;
  std::map<std::string, std::vector<std::byte>> entries_;
  int64_t shard_count_ = 0;
  std::map<int64_t, std::shared_ptr<const io::MappedFile>> shards_;
};

}  // namespace forerun::import::tensorflow
