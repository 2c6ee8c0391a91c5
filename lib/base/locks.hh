// Locks for polling threads, which must not sleep.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <x86intrin.h>

namespace nearslice {

/// Guards short sections.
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

/// A sequence lock. One writer at a time holds it, which keeps its version odd. Readers write
/// nothing, and read again if the version has changed under them.
class SeqLock {
public:
    void lock() {
        _version.store(_version.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
        std::atomic_thread_fence(std::memory_order_release);
    }
    void unlock() {
        _version.store(_version.load(std::memory_order_relaxed) + 1, std::memory_order_release);
    }

    /// Starts a read, and returns the version.
    uint32_t read_begin() const { return _version.load(std::memory_order_acquire); }
    /// Ends a read, and returns whether the version is still the one at its start.
    bool unchanged_since(uint32_t version) const {
        std::atomic_thread_fence(std::memory_order_acquire);
        return version == _version.load(std::memory_order_relaxed);
    }

    /// Returns the result of a call to `copy` that no write has overlapped.
    template <typename Copy>
    auto read(Copy copy) const {
        for (;;) {
            const uint32_t version = read_begin();
            const auto result = copy();
            if (unchanged_since(version) && version % 2 == 0)
                return result;
        }
    }

private:
    std::atomic<uint32_t> _version{0};
};

} // namespace nearslice
