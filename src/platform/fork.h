// A lock that a `fork` cannot leave taken by a thread which the child does not have.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

namespace forerun {

class ForkSafeMutex {
 public:
  enum class Policy : uint8_t {
    // A fork waits until it is free, so the child finds what it guards whole. Its holder must not
    // call the user's code, which may itself be waiting for the thread that forks.
    awaited,
    // A fork does not wait, and the child finds it free. For taking turns, and not for data.
    abandoned,
  };

  ForkSafeMutex() : ForkSafeMutex(Policy::awaited) {}
  explicit ForkSafeMutex(Policy policy);
  ~ForkSafeMutex();
  ForkSafeMutex(const ForkSafeMutex&) = delete;
  ForkSafeMutex& operator=(const ForkSafeMutex&) = delete;

  void lock() { mutex_->lock(); }
  bool try_lock() { return mutex_->try_lock(); }
  void unlock() { mutex_->unlock(); }

 private:
  friend struct ForkHandlers;

  // Shared, as a fork may be waiting for it while its owner goes.
  std::shared_ptr<std::mutex> mutex_ = std::make_shared<std::mutex>();
  Policy policy_;
  // All of them form a list.
  ForkSafeMutex* previous_ = nullptr;
  ForkSafeMutex* next_ = nullptr;
};

}  // namespace forerun
