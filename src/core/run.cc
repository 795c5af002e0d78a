#include "core/run.h"

#include "core/fail.h"
#include "forerun/run_options.h"
#include "platform/system.h"

namespace forerun {

Run::Run(Workers threads, const RunOptions& options, Seeds& seeds)
    : workers(threads), seeds_(&seeds) {
  if (options.stop.stop_possible() || options.deadline || options.check) watched_ = &options;
  if (options.check) checked_at_ = coarse_milliseconds();
}

void Run::poll() {
  constexpr int64_t check_interval_ms = 30;
  if (watched_->stop.stop_requested()) fail(Error::Kind::cancelled, "the run was cancelled");
  if (watched_->deadline && std::chrono::steady_clock::now() >= *watched_->deadline) {
    fail(Error::Kind::timed_out, "the run has passed its deadline");
  }
  if (watched_->check && coarse_milliseconds() - checked_at_ >= check_interval_ms) {
    watched_->check();
    checked_at_ = coarse_milliseconds();
  }
}

void Run::spend_iteration() {
  constexpr int64_t most = 10'000'000;
  if (++iterations_ > most)
    fail(Error::Kind::limit, "the loop has not ended after {} iterations", most);
  check();
}

void Run::spend_plan() {
  constexpr int64_t most = 16'384;
  if (++plans_ > most)
    fail(Error::Kind::limit, "shapes have changed more than {} times in one run", most);
}

uint64_t Run::next_seed(std::optional<uint64_t> own) {
  if (seeds_ == nullptr || (!own && !seeds_->given)) return fresh_entropy();
  // The generator hashes its seed, so odd factors are enough to keep the sequences apart.
  return (seeds_->given.value_or(0) * 0xd1342543de82ef95) + (own.value_or(0) * 0xda942042e4dd58b5) +
         seeds_->drawn++;
}

}  // namespace forerun
