#include "core/budget.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "platform/memory.h"

namespace forerun {
namespace {

constexpr double free_constant_units = 0x1p32, constant_units_per_byte = 64;
constexpr int64_t most_loop_bodies = 20'000;
constexpr int64_t most_iterations = 10'000'000;
constexpr int64_t most_plans = 16'384;

thread_local Budget* current = nullptr;

}  // namespace

Budget::Budget(size_t memory_limit)
    : outer_(std::exchange(current, this)), memory_limit_(memory_limit) {}

Budget::~Budget() { current = outer_; }

size_t Budget::limit_on(size_t bytes, size_t memory_limit) {
  // Any machine has this much, and reading the control group would slow a small model's load.
  constexpr size_t surely_there = size_t{16} << 20;
  return memory_limit != 0 ? memory_limit : bytes <= surely_there ? surely_there : machine_memory();
}

Budget::Reservation::Reservation(size_t bytes) : bytes_(bytes) {
  if (current == nullptr) return;
  if (!current->held_) current->held_ = std::make_shared<std::atomic<size_t>>();
  const size_t held = *current->held_;
  const size_t needed = held + std::min(bytes, SIZE_MAX - held);
  if (const size_t limit = limit_on(needed, current->memory_limit_); needed > limit) {
    fail(Error::Kind::limit,
         "{} bytes of memory are needed beside the {} in use, and the memory limit is {}", bytes,
         held, limit);
  }
  held_ = current->held_;
  *held_ += bytes;
}

Budget::Reservation::~Reservation() {
  if (held_) *held_ -= bytes_;
}

void Budget::spend_on_constants(double units) {
  if (current == nullptr) return;
  const double most =
      free_constant_units + constant_units_per_byte * static_cast<double>(current->file_bytes_);
  current->constant_units_ += units;
  if (current->constant_units_ > most) {
    fail(Error::Kind::limit, "computing the model's constants takes more than {:.0f} operations",
         most);
  }
}

void Budget::earn_for_file(size_t bytes) {
  if (current != nullptr) current->file_bytes_ += bytes;
}

void Budget::spend_loop_body() {
  if (current != nullptr && ++current->loop_bodies_ > most_loop_bodies) {
    fail(Error::Kind::limit, "the loops' types have not settled after {} passes over their bodies",
         most_loop_bodies);
  }
}

void Budget::spend_iteration() {
  if (current != nullptr && ++current->iterations_ > most_iterations) {
    fail(Error::Kind::limit, "the loop has not ended after {} iterations", most_iterations);
  }
}

void Budget::spend_plan() {
  if (current != nullptr && ++current->plans_ > most_plans) {
    fail(Error::Kind::limit, "shapes have changed more than {} times in one run", most_plans);
  }
}

}  // namespace forerun
