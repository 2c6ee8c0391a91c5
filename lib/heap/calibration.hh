// What a policy leaves to measurement: how much a slice holds, and whether `auto` places at all.
#pragma once

#include "heap/line_arena.hh"
#include "slice/chase.hh"

namespace nearslice {

/// The timings that decisions rest on, so that a test can supply its own. Each is the time that
/// `lines` take over the time that `others` take. Both are overwritten.
struct Stopwatch {
    using Ratio = std::function<double(const Lines &lines, const Lines &others)>;

    Ratio from_llc;  ///< a chase with nothing in L2
    Ratio walking;   ///< a chase with the caches keeping what they can, as of a list
    Ratio searching; ///< descents of a tree, whose top stays in L1 and L2 if it can

    static Stopwatch real();
};

struct Decision {
    HeapPolicy policy; ///< never `auto`
    std::string reason;
};

/// Settles a policy by measurement. It overwrites the arena, so call it before the lines are
/// linked. Throws InputError for slices that the map lacks.
Decision decide(HeapPolicy wanted, const LineArena &arena,
                const Stopwatch &stopwatch = Stopwatch::real());

} // namespace nearslice
