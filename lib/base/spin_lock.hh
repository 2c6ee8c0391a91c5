#pragma once

#include <atomic>
#include <x86intrin.h>

namespace nearslice {

/// For short sections on polling threads, which must not sleep.
class SpinLock {
public:
    void lock() {
        while (_held.exchange(true, std::memory_order_acquire))
            while (_held.load(std::memory_order_relaxed))
                _mm_pause();
    }

    void unlock() { _held.store(false, std::memory_order_release); }

private:
    std::atomic<bool> _held{false};
};

} // namespace nearslice
