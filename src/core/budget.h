// Bounds on what one load or one run may use in all, however it is spread over the model.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

namespace forerun {

// While one lives, it pays for what its thread does. The static functions throw a limit error when
// it is used up, and do nothing on a thread that has none.
class Budget {
 public:
  // With a limit of 0, the machine's memory.
  explicit Budget(size_t memory_limit);
  ~Budget();
  Budget(const Budget&) = delete;
  Budget& operator=(const Budget&) = delete;

  // What `bytes` must not exceed, given a limit that may be 0.
  static size_t limit_on(size_t bytes, size_t memory_limit);

  // Holds bytes against the memory limit for as long as it lives, on whichever thread it ends.
  class Reservation {
   public:
    explicit Reservation(size_t bytes);
    ~Reservation();
    Reservation(const Reservation&) = delete;
    Reservation& operator=(const Reservation&) = delete;

   private:
    std::shared_ptr<std::atomic<size_t>> held_;
    size_t bytes_;
  };

  // Computing constants costs one unit for each element and each floating-point operation. A large
  // file earns more of them.
  static void spend_on_constants(double units);
  static void earn_for_file(size_t bytes);

  // Nested loops multiply both of these.
  static void spend_loop_body();
  static void spend_iteration();
  // A loop whose tensors grow needs a new plan in each iteration.
  static void spend_plan();

 private:
  Budget* outer_;
  size_t memory_limit_;
  std::shared_ptr<std::atomic<size_t>> held_;  // Null until something is reserved.
  double constant_units_ = 0;
  size_t file_bytes_ = 0;
  int64_t loop_bodies_ = 0;
  int64_t iterations_ = 0;
  int64_t plans_ = 0;
};

}  // namespace forerun
