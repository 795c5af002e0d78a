// One model behind the server: its queue, and the threads that run what waits there.
#pragma once

#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "forerun/compare.h"
#include "forerun/model.h"
#include "serve/metrics.h"
#include "serve/protocol.h"
#include "serve/sequences.h"

namespace forerun::serve {

struct QueueOptions {
  int workers = 2;  // One can read and write JSON while the other computes.
  size_t most_waiting = 1024;
  int64_t most_rows = 32;                     // In a batch that is made of several requests.
  std::chrono::milliseconds timeout{60'000};  // For a request to wait and run.
};

class ServedModel {
 public:
  ServedModel(std::string name, const ModelFile& file, const QueueOptions& options);

  const std::string& name() const { return name_; }
  const Model& model() const { return model_; }
  bool batches() const { return batches_; }
  ModelMetrics metrics() const;

  // Returns at once. No request waits for others to fill a batch.
  void submit(Request request, Respond respond);

 private:
  using Clock = std::chrono::steady_clock;
  struct Job {
    Request request;
    Respond respond;
    Clock::time_point arrival = Clock::now();
    std::optional<Inference> inference;  // A long JSON is left for a worker to read.
  };
  using Jobs = std::list<Job>;

  void work(const std::stop_token& stop);
  Jobs take_batch();
  std::vector<Tensor> run(std::span<const Tensor> inputs, const Job& oldest);
  void run_alone(Job& job);
  bool run_together(Jobs& jobs);
  void answer(Job& job, Response response);

  const std::string name_;
  const QueueOptions options_;
  const Model model_;
  const bool batches_;
  Sequences sequences_;
  mutable std::mutex mutex_;
  std::condition_variable_any has_jobs_;
  Jobs queue_;
  ModelMetrics metrics_;
  std::vector<std::jthread> workers_;  // Last, so that they end before the rest goes.
};

}  // namespace forerun::serve
