#include "platform/parking.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace forerun {
namespace {

void futex(std::atomic<uint32_t>& word, int operation, uint32_t value) {
  syscall(SYS_futex, &word, operation, value, nullptr, nullptr, 0);
}

}  // namespace

bool start_thread(void* (*body)(void*), void* argument) {
  pthread_t thread{};
  if (pthread_create(&thread, nullptr, body, argument) != 0) return false;
  pthread_setname_np(thread, "forerun");
  pthread_detach(thread);
  return true;
}

void Parking::sleep(FunctionRef<bool()> has_work) {
  thread_ = gettid();
  if (sched_getaffinity(0, sizeof allowed_, &allowed_) != 0) CPU_ZERO(&allowed_);
  state_.store(asleep);
  if (uint32_t seen = asleep; has_work() && state_.compare_exchange_strong(seen, awake)) return;
  for (uint32_t seen = 0; (seen = state_.load()) != awake;) futex(state_, FUTEX_WAIT_PRIVATE, seen);
  sched_setaffinity(0, sizeof allowed_, &allowed_);
}

// Left to itself, the system often wakes a thread on the waker's own core and keeps it there for
// many milliseconds, although another core is idle. It ignores a mask that has become empty.
void Parking::wake_sleeper() {
  if (uint32_t seen = asleep; !state_.compare_exchange_strong(seen, waking)) return;
  cpu_set_t others = allowed_;
  CPU_CLR(sched_getcpu(), &others);
  sched_setaffinity(thread_, sizeof others, &others);
  state_.store(awake);
  futex(state_, FUTEX_WAKE_PRIVATE, 1);
}

}  // namespace forerun
