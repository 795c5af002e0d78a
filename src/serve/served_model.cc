#include "serve/served_model.h"

#include <algorithm>
#include <bit>

#include "analysis/row_independence.h"
#include "forerun/tensor/arithmetic.h"

namespace forerun::serve {
namespace {

// The server's own thread reads a JSON of this size in well under a millisecond.
constexpr size_t short_json_bytes = 32 << 10;

// The first extent that all inputs share, or 0.
int64_t rows_of(const std::optional<Inference>& inference) {
  if (!inference || inference->inputs.empty() || inference->inputs[0].rank() == 0) return 0;
  const int64_t rows = inference->inputs[0].shape()[0];
  const bool shared = std::ranges::all_of(inference->inputs, [&](const Tensor& input) {
    return input.rank() > 0 && input.shape()[0] == rows;
  });
  return shared ? rows : 0;
}

// Nothing is ever padded, as that could change an answer.
bool can_join(const Inference& first, const Inference& second) {
  return std::ranges::equal(first.inputs, second.inputs, [](const Tensor& a, const Tensor& b) {
    return a.dtype() == b.dtype() && a.shape() == b.shape();
  });
}

}  // namespace

ServedModel::ServedModel(std::string name, const ModelFile& file, const QueueOptions& options)
    : name_(std::move(name)),
      options_(options),
      model_(Model::load(file.path, file.options)),
      batches_(options.most_rows > 1 && rows_are_independent(model_, file)),
      sequences_(model_),
      metrics_{.model = name_} {
  for (int index = 0; index < options.workers; ++index) {
    workers_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  }
}

ModelMetrics ServedModel::metrics() const {
  const std::lock_guard lock(mutex_);
  ModelMetrics metrics = metrics_;
  metrics.waiting = queue_.size();
  metrics.sequences = sequences_.count();
  return metrics;
}

void ServedModel::submit(Request request, Respond respond) {
  Jobs jobs;
  Job& job = jobs.emplace_back(Job{std::move(request), std::move(respond)});
  try {
    if (json_size(job.request) <= short_json_bytes) {
      job.inference = read_inference(std::exchange(job.request, {}), model_);
    }
    const std::lock_guard lock(mutex_);
    if (queue_.size() >= options_.most_waiting) {
      throw Rejection{503, "the model's queue is full (--max-queue)"};
    }
    queue_.splice(queue_.end(), jobs);
    has_jobs_.notify_one();
  } catch (...) {
    answer(job, current_error_response());
  }
}

void ServedModel::work(const std::stop_token& stop) {
  while (true) {
    std::unique_lock lock(mutex_);
    if (!has_jobs_.wait(lock, stop, [&] { return !queue_.empty(); })) return;
    Jobs jobs = take_batch();
    lock.unlock();
    if (jobs.size() > 1 && run_together(jobs)) continue;
    for (Job& job : jobs) run_alone(job);
  }
}

// The oldest job, with others that it can run with. Their number is a power of two, because each
// size of batch needs a plan of its own.
ServedModel::Jobs ServedModel::take_batch() {
  std::vector<Jobs::iterator> chosen = {queue_.begin()};
  const int64_t rows = batches_ ? rows_of(queue_.front().inference) : 0;
  for (auto job = std::next(queue_.begin());
       rows > 0 && job != queue_.end() && (std::ssize(chosen) + 1) * rows <= options_.most_rows;
       ++job) {
    if (job->inference && can_join(*queue_.front().inference, *job->inference))
      chosen.push_back(job);
  }
  chosen.resize(std::bit_floor(chosen.size()));
  Jobs jobs;
  for (const Jobs::iterator job : chosen) jobs.splice(jobs.end(), queue_, job);
  return jobs;
}

std::vector<Tensor> ServedModel::run(std::span<const Tensor> inputs, const Job& oldest) {
  const RunOptions options{.deadline = oldest.arrival + options_.timeout, .arranged = true};
  if (Clock::now() > options.deadline)
    throw Rejection{504, "the request waited too long (--timeout)"};
  std::vector<Tensor> outputs(model_.outputs().size());
  if (model_.has_state()) {
    sequences_.run(oldest.inference->sequence, inputs, outputs, options);
  } else {
    model_.run(inputs, outputs, options);
  }
  const std::lock_guard lock(mutex_);
  ++metrics_.runs;
  return outputs;
}

void ServedModel::run_alone(Job& job) {
  Response response;
  try {
    if (!job.inference) job.inference = read_inference(std::exchange(job.request, {}), model_);
    response = inference_response(name_, *job.inference, run(job.inference->inputs, job));
  } catch (...) {
    response = current_error_response();
  }
  answer(job, std::move(response));
}

// Where it fails, each job must run alone, so that only the one at fault gets the error.
bool ServedModel::run_together(Jobs& jobs) {
  std::vector<Response> responses;
  try {
    const int64_t rows = rows_of(jobs.front().inference);
    std::vector<Tensor> inputs;
    for (const Tensor& first : jobs.front().inference->inputs) {
      Shape shape = first.shape();
      shape[0] *= std::ssize(jobs);
      const Tensor joined(first.dtype(), shape);
      for (int64_t at = 0; const Job& job : jobs) {
        joined.batch(rows * at++, rows).fill(job.inference->inputs[inputs.size()]);
      }
      inputs.push_back(joined);
    }
    const std::vector<Tensor> outputs = run(inputs, jobs.front());
    for (const Job& job : jobs) {
      std::vector<Tensor> own;
      for (const Tensor& output : outputs)
        own.push_back(output.batch(rows * std::ssize(responses), rows));
      responses.push_back(inference_response(name_, *job.inference, own));
    }
  } catch (...) {
    return false;
  }
  for (size_t at = 0; Job & job : jobs) answer(job, std::move(responses[at++]));
  return true;
}

void ServedModel::answer(Job& job, Response response) {
  {
    const std::lock_guard lock(mutex_);
    metrics_.count_request(response.status,
                           std::chrono::duration<double>(Clock::now() - job.arrival).count());
  }
  job.respond(std::move(response));
}

}  // namespace forerun::serve
