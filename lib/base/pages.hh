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

/// The bytes that this process could still take, within the machine and its control groups.
uint64_t available_memory();

/// Zeroed memory, on transparent huge pages where the kernel grants them, and already faulted
/// in, so that first use does not show in the tail.
class Pages {
public:
    struct Untouched {};

    explicit Pages(size_t bytes);

    /// Only reserved: it costs no memory until it is used.
    Pages(size_t bytes, Untouched);
    ~Pages();
    Pages(const Pages &) = delete;
    Pages &operator=(const Pages &) = delete;

    Region region() const { return _usable; }

    template <typename T>
    T *as() const {
        return reinterpret_cast<T *>(_usable.base);
    }

private:
    Pages(size_t bytes, int flags);

    Region _mapped;
    Region _usable; // aligned to a huge page
};

} // namespace nearslice
