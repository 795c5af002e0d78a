// A caller posts its job on a board of its own with one store, and the helpers poll the boards. So
// handing out a job takes the same few trips of a cache line for 2 threads and for 64.
#include "core/threads/pool.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <optional>

#include "core/threads/spin.h"
#include "core/threads/workers.h"
#include "platform/parking.h"

namespace forerun {
namespace {

// Long enough to bridge the gaps between the steps of a run and between runs in a loop.
constexpr std::chrono::microseconds spin_time{200};
// Further callers at the same moment work alone.
constexpr int most_boards = 32;
// Waking a thread takes microseconds, so each that is woken wakes so many more.
constexpr int wake_fan_out = 4;

// The number of a job on its board, and its helpers: part p is for helper `first + p - 1`.
struct Ticket {
  uint64_t epoch : 48;
  uint64_t first : 8;
  uint64_t count : 8;
};
static_assert(Workers::most_threads <= 256);

// Twice the epoch of the last job in which a part was claimed, and one more once that part is done.
class alignas(Workers::separation) Claim {
 public:
  bool take(uint64_t epoch) {
    uint64_t seen = state_.load(std::memory_order_relaxed);
    return seen < 2 * epoch && state_.compare_exchange_strong(seen, 2 * epoch);
  }
  void finish(uint64_t epoch) { state_.store(2 * epoch + 1, std::memory_order_release); }
  bool is_done(uint64_t epoch) const { return state_.load(std::memory_order_acquire) > 2 * epoch; }

 private:
  std::atomic<uint64_t> state_{0};
};

}  // namespace

struct JobBoard {
  alignas(Workers::separation) std::atomic_flag taken;
  // One cache line tells a helper all. The rest of it holds still while any part is unfinished.
  alignas(Workers::separation) std::atomic<Ticket> ticket{};
  std::optional<FunctionRef<void(int)>> body;
  uint32_t mode = 0;
  std::array<Claim, Workers::most_threads> claims;
};

namespace {

// It has no destructor, so its threads may outlive `main`.
class Pool {
 public:
  // Takes the first free board, and gives its index, or `most_boards`.
  int take_board() {
    int index = 0;
    while (index < most_boards && boards_[index].taken.test_and_set(std::memory_order_acquire)) {
      ++index;
    }
    for (int used = used_boards_.load(); index < most_boards && used <= index;) {
      if (used_boards_.compare_exchange_weak(used, index + 1)) break;
    }
    return index;
  }
  JobBoard& board(int index) { return boards_[index]; }

  // Starts helpers until there are `count`. The parts of one that cannot start are taken back.
  void grow(int count) {
    for (int started = started_.load(std::memory_order_relaxed); started < count;) {
      if (started_.compare_exchange_weak(started, started + 1)) {
        start_thread(serve, &helpers_[started++]);
      }
    }
  }

  void wake_after(Ticket ticket, int part) {
    const int end = std::min<int>(wake_fan_out * (part + 1), ticket.count);
    for (int index = wake_fan_out * part; index < end; ++index) {
      helpers_[ticket.first + index].parking.wake();
    }
  }

  // The child of a fork has none of its parent's threads.
  void forget_threads() {
    for (int index = used_boards_.exchange(0); index-- > 0;) new (&boards_[index]) JobBoard;
    for (int index = started_.exchange(0); index-- > 0;) new (&helpers_[index]) Helper;
    for (JobBoard& board : boards_) {
      if (board.taken.test()) board.taken.clear();
    }
  }

 private:
  struct alignas(Workers::separation) Helper {
    Parking parking;
  };

  static void* serve(void* helper);

  // The part of a job that is meant for a helper, or 0.
  static int part_for(int helper, Ticket ticket) {
    const int part = helper - static_cast<int>(ticket.first) + 1;
    return part >= 1 && part <= static_cast<int>(ticket.count) ? part : 0;
  }

  void run_part(JobBoard& board, Ticket ticket, int part) {
    wake_after(ticket, part);
    if (!board.claims[part].take(ticket.epoch)) return;
    if (float_mode() != board.mode) set_float_mode(board.mode);
    (*board.body)(part);
    board.claims[part].finish(ticket.epoch);
  }

  std::atomic<int> used_boards_{0}, started_{0};
  std::array<JobBoard, most_boards> boards_;
  std::array<Helper, Workers::most_threads> helpers_;
};
constinit Pool pool;

// A static with a guard would stay locked in the child, if another thread forked meanwhile.
int core_count() {
  static constinit std::atomic<int> cores{0};
  if (cores.load(std::memory_order_relaxed) == 0) cores = usable_cores();
  return cores.load(std::memory_order_relaxed);
}

void* Pool::serve(void* helper) {
  auto& self = *static_cast<Helper*>(helper);
  const auto own = static_cast<int>(&self - pool.helpers_.data());
  std::array<uint64_t, most_boards> seen{};
  int index = 0;
  Ticket ticket{};
  // Goes round the boards from the one after the last, so that no caller is passed over.
  const auto finds_job = [&] {
    const int used = pool.used_boards_.load();
    for (int tried = 0; tried < used; ++tried) {
      index = index + 1 < used ? index + 1 : 0;
      ticket = pool.boards_[index].ticket.load();
      if (ticket.epoch != seen[index] && part_for(own, ticket) > 0) return true;
    }
    return false;
  };
  // A helper without a core of its own would spin on somebody else's.
  const auto patience = own + 1 < core_count() ? spin_time : std::chrono::microseconds();
  while (true) {
    if (spin_until(finds_job, patience)) {
      seen[index] = ticket.epoch;
      pool.run_part(pool.boards_[index], ticket, part_for(own, ticket));
    } else {
      self.parking.sleep(finds_job);
    }
  }
}

[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { pool.forget_threads(); });

}  // namespace

Job::Job(int parts, FunctionRef<void(int)> body) : body_(body) {
  const int index = parts > 1 ? pool.take_board() : most_boards;
  if (index == most_boards) return;
  board_ = &pool.board(index);
  // Each earlier board stands for a caller that keeps a core busy, and has the helpers before ours
  // if there are enough for all.
  const int helpers = std::min(std::max(core_count(), parts), Workers::most_threads) - 1 - index;
  offered_ = std::clamp(helpers, 0, parts - 1);
  if (offered_ == 0) return;
  const int first = std::min(index * offered_, helpers - offered_);
  epoch_ = board_->ticket.load(std::memory_order_relaxed).epoch + 1;
  const Ticket ticket{epoch_, static_cast<uint64_t>(first), static_cast<uint64_t>(offered_)};
  board_->body = body;
  board_->mode = float_mode();
  board_->ticket.store(ticket);
  pool.grow(first + offered_);
  pool.wake_after(ticket, 0);
}

Job::~Job() {
  if (board_ == nullptr) return;
  for (int part = offered_; part > 0; --part) {
    if (!board_->claims[part].take(epoch_)) continue;
    body_(part);
    board_->claims[part].finish(epoch_);
  }
  for (int part = 1; part <= offered_; ++part) {
    wait_until([&] { return board_->claims[part].is_done(epoch_); });
  }
  board_->taken.clear(std::memory_order_release);
}

}  // namespace forerun
