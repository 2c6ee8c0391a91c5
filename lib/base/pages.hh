// Plain memory for tables and probes.
#pragma once

#include <cstddef>
#include <cstdint>

namespace nearslice {

/// A range of this process's memory.
struct Region {
    char *base = nullptr;
    size_t bytes = 0;
};

/// Returns the bytes that this process could still take, within the machine and its control groups.
uint64_t available_memory();

/// Zeroed memory, on transparent huge pages where the kernel grants them, and already faulted
/// in, so that first use does not show in the tail.
class Pages {
public:
    struct Untouched {};

    explicit Pages(size_t bytes);

    /// Reserves only addresses, which cost no memory even under mlockall().
    Pages(size_t bytes, Untouched);
    ~Pages();
    Pages(const Pages &) = delete;
    Pages &operator=(const Pages &) = delete;

    /// Makes at least the first `bytes` of untouched pages usable. False if memory has run out.
    bool open(size_t bytes);

    Region region() const { return _usable; }

    template <typename T>
    T *as() const {
        return reinterpret_cast<T *>(_usable.base);
    }

private:
    Pages(size_t bytes, int access);

    size_t _open_bytes = 0;
    Region _mapped;
    Region _usable; // aligned to a huge page
};

} // namespace nearslice
