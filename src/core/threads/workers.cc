#include "core/threads/workers.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <optional>
#include <thread>

#include "core/threads/team.h"
#include "platform/control_group.h"
#include "platform/memory.h"

namespace forerun {
namespace {

#ifdef __aarch64__
constexpr uint32_t flush_denormals_bits = 1U << 24;
uint32_t float_mode() { return __builtin_aarch64_get_fpcr(); }
void set_float_mode(uint32_t mode) { __builtin_aarch64_set_fpcr(mode); }
void relax() { asm volatile("yield"); }
#else
constexpr uint32_t flush_denormals_bits = 0x8040;
uint32_t float_mode() { return __builtin_ia32_stmxcsr(); }
void set_float_mode(uint32_t mode) { __builtin_ia32_ldmxcsr(mode); }
void relax() { __builtin_ia32_pause(); }
#endif

// Long enough to bridge the gaps between the steps of a run and between runs in a loop.
constexpr std::chrono::microseconds spin_time{200};
constexpr int most_threads = 256;

// Polls `done` for about `time` at most, and returns its last answer.
template <class Condition>
bool spin_until(const Condition& done, std::chrono::microseconds time = spin_time) {
  for (std::chrono::steady_clock::time_point start;;) {
    for (int poll = 0; poll < 128; ++poll, relax()) {
      if (done()) return true;
    }
    const auto now = std::chrono::steady_clock::now();
    if (start == decltype(start){}) start = now;
    if (now - start > time) return false;
  }
}

// The awaited thread may be waiting for this very core.
template <class Condition>
void wait_until(const Condition& done) {
  while (!spin_until(done, spin_time / 10)) std::this_thread::yield();
}

// One helper thread and the part that is on offer to it. Whoever moves the state from `offered`
// runs the part, so a caller never waits for a thread that has yet to wake up.
class alignas(cache_line) Seat {
 public:
  void offer(FunctionRef<void(int)> body, int part, uint32_t mode) {
    body_ = body;
    part_ = part;
    mode_ = mode;
    if (!thread_) {
      std::thread thread(&Seat::serve, this);
      thread_ = thread.native_handle();
      thread.detach();
    }
    if (state_.exchange(offered) == asleep) wake();
  }

  // Withdraws the offer, unless the thread has taken it.
  bool take_back() {
    return state_.load(std::memory_order_relaxed) == offered && move(offered, idle);
  }

  void wait() const {
    wait_until([&] { return state_.load(std::memory_order_acquire) < offered; });
  }

 private:
  enum State : uint32_t { idle, asleep, offered, running };

  bool move(uint32_t from, uint32_t to) { return state_.compare_exchange_strong(from, to); }

  void futex(int operation, uint32_t value) {
    syscall(SYS_futex, &state_, operation, value, nullptr, nullptr, 0);
  }

  // Left to itself, the system often wakes a thread on the waker's own core and keeps it there for
  // many milliseconds, although another core is idle.
  void wake() {
    cpu_set_t allowed{};
    const bool known = pthread_getaffinity_np(*thread_, sizeof allowed, &allowed) == 0;
    cpu_set_t others = allowed;
    CPU_CLR(sched_getcpu(), &others);
    const bool narrowed = known && pthread_setaffinity_np(*thread_, sizeof others, &others) == 0;
    futex(FUTEX_WAKE_PRIVATE, 1);
    if (narrowed) pthread_setaffinity_np(*thread_, sizeof allowed, &allowed);
  }

  [[noreturn]] void serve() {
    pthread_setname_np(pthread_self(), "forerun");
    while (true) {
      if (!spin_until([&] { return state_.load(std::memory_order_relaxed) == offered; })) {
        move(idle, asleep);
        while (state_.load() == asleep) futex(FUTEX_WAIT_PRIVATE, asleep);
      }
      if (!move(offered, running)) continue;
      if (float_mode() != mode_) set_float_mode(mode_);
      (*body_)(part_);
      state_.store(idle, std::memory_order_release);
    }
  }

  std::atomic<uint32_t> state_{idle};
  uint32_t mode_ = 0;
  int part_ = 0;
  std::optional<pthread_t> thread_;
  std::optional<FunctionRef<void(int)>> body_;
};

// The pool has no destructor, so its threads may outlive `main`. It serves one caller at a time.
struct Pool {
  // Whether the caller now has the pool, for so many parts.
  bool take(int parts);

  void offer(int parts, FunctionRef<void(int)> body) {
    const uint32_t mode = float_mode();
    for (int part = 1; part < parts; ++part) seats[part].offer(body, part, mode);
  }

  void give_back(int parts) {
    for (int part = 1; part < parts; ++part) seats[part].wait();
    busy.clear(std::memory_order_release);
  }

  std::atomic_flag busy;
  std::array<Seat, most_threads> seats;
};
constinit Pool pool;

bool Pool::take(int parts) {
  // The child of a fork has none of its parent's threads, and starts with an empty pool.
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { new (&pool) Pool; });
  return parts > 1 && parts <= most_threads && !busy.test_and_set(std::memory_order_acquire);
}

}  // namespace

Workers Workers::all() {
  static const double quota = std::ceil(control_group_cores().value_or(most_threads));
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
  return Workers(std::clamp(std::min(cores, static_cast<int>(quota)), 1, most_threads));
}

void Workers::run_parts(int parts, FunctionRef<void(int)> body) {
  if (!pool.take(parts)) {
    for (int part = 0; part < parts; ++part) body(part);
    return;
  }
  pool.offer(parts, body);
  body(0);
  for (int part = 1; part < parts; ++part) {
    if (pool.seats[part].take_back()) body(part);
  }
  pool.give_back(parts);
}

void Team::run(int size, FunctionRef<void(Team&, int)> body) {
  Team team;
  size = std::min(size, largest);
  if (!pool.take(size)) return body(team, 0);
  team.size_ = size;
  const auto member = [&](int index) { body(team, index); };
  pool.offer(size, member);
  member(0);
  pool.give_back(size);
}

void Team::meet(int member) {
  if (size_ == 1) return;
  std::atomic<int64_t>& own = arrivals_[member].count;
  const int64_t count = own.load(std::memory_order_relaxed) + 1;
  own.store(count, std::memory_order_release);
  for (int other = 0; other < size_; ++other) {
    wait_until([&] { return arrivals_[other].count.load(std::memory_order_acquire) >= count; });
  }
}

FlushDenormals::FlushDenormals() : saved_(float_mode()) {
  set_float_mode(saved_ | flush_denormals_bits);
}

FlushDenormals::~FlushDenormals() { set_float_mode(saved_); }

}  // namespace forerun
