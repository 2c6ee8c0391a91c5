// Finding a line's slice by counting where its lookups go.
#pragma once

#include <cstdint>
#include <vector>

namespace nearslice {

/// A lookup counter in each slice of one last-level cache.
class SliceCounters {
public:
    virtual ~SliceCounters() = default;
    virtual unsigned slices() const = 0;

    /// Makes the cache look `line` up `touches` times, and returns how far each counter moved.
    virtual std::vector<uint64_t> lookups(const char *line, unsigned touches) = 0;

    /// The slice of `line`. It polls again, for longer, until one counter clearly stands out from
    /// other traffic, and throws Error if none ever does.
    unsigned poll(const char *line);
};

} // namespace nearslice
