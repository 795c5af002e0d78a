#include "platform/fork.h"

#include <pthread.h>

#include <new>

namespace forerun {
namespace {

constinit std::mutex list_mutex;
constinit ForkSafeMutex* first = nullptr;

}  // namespace

struct ForkHandlers {
  using Policy = ForkSafeMutex::Policy;

  // As std::lock does, it waits for one mutex at a time and holds no other meanwhile. So the order
  // in which other threads take them does not matter.
  static void take_all() {
    for (std::shared_ptr<std::mutex> awaited;;) {
      if (awaited) awaited->lock();
      list_mutex.lock();
      bool is_listed = false;
      for (ForkSafeMutex* item = first; item != nullptr; item = item->next_) {
        is_listed = is_listed || item->mutex_ == awaited;
      }
      ForkSafeMutex* busy = first;
      while (busy != nullptr &&
             (busy->policy_ == Policy::abandoned || busy->mutex_ == awaited || busy->try_lock())) {
        busy = busy->next_;
      }
      if (awaited && (busy != nullptr || !is_listed)) awaited->unlock();
      if (busy == nullptr) return;
      for (ForkSafeMutex* item = first; item != busy; item = item->next_) {
        if (item->policy_ == Policy::awaited && item->mutex_ != awaited) item->unlock();
      }
      awaited = busy->mutex_;
      list_mutex.unlock();
    }
  }

  static void release_all(bool in_child) {
    for (ForkSafeMutex* item = first; item != nullptr; item = item->next_) {
      if (item->policy_ == Policy::awaited) {
        item->unlock();
      } else if (in_child) {
        new (item->mutex_.get()) std::mutex;
      }
    }
    list_mutex.unlock();
  }

  static void install() {
    pthread_atfork(
        take_all, [] { release_all(false); }, [] { release_all(true); });
  }
};

ForkSafeMutex::ForkSafeMutex(Policy policy) : policy_(policy) {
  // Unlike the guard of a static variable, this survives a fork while it is under way.
  static constinit pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, ForkHandlers::install);
  const std::lock_guard lock(list_mutex);
  next_ = first;
  if (next_ != nullptr) next_->previous_ = this;
  first = this;
}

ForkSafeMutex::~ForkSafeMutex() {
  const std::lock_guard lock(list_mutex);
  (previous_ != nullptr ? previous_->next_ : first) = next_;
  if (next_ != nullptr) next_->previous_ = previous_;
}

}  // namespace forerun
