// Load latency by pointer chasing, where no load can start before the last one ends.
#pragma once

#include "base/pages.hh"

#include <vector>

namespace nearslice {

class Random;

/// Cache lines, each named by the address of its first byte.
using Lines = std::vector<char *>;

Lines first_lines(Region region, size_t count);

/// A cycle through some lines in random order. It overwrites one word of each.
class PointerChase {
public:
    /// Chases that share a line must use different words of it, from 0 to 7.
    PointerChase(Lines lines, Random &random, unsigned word = 0);

    /// Goes round once on the calling CPU and returns the cycles per line.
    double lap() const;

    /// Times a lap once the caches have settled on which of the lines they keep.
    double settled_lap() const;

    /// Brings the lines in from DRAM to stay. A last-level cache that resists streams keeps only
    /// lines that come back several times.
    void warm() const;

private:
    Lines _lines;
    void *_start;
};

/// Pushes the calling core's data out of L1 and L2, into the last-level cache.
class Evictor {
public:
    Evictor();
    void evict() const;

    /// Times a lap with every line in the last-level cache, where DDIO leaves a header.
    double llc_lap(const PointerChase &chase) const;

private:
    Pages _filler;
};

} // namespace nearslice
