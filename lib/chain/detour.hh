// Sends some packets of a burst by a longer way, and puts those that come back in their places.
#pragma once

#include "net/burst.hh"

#include <utility>

namespace nearslice {

/// One thread uses it. The longer way may drop, hold or release packets, but keeps their order.
class Detour {
public:
    /// Calls `lead(burst)` with the packets `leaving`, and holds the others meanwhile. They go to
    /// `send(burst)` with the first packets that are given to rejoin(), or else alone.
    template <typename Lead, typename Send>
    void take(Burst &whole, Positions leaving, Lead lead, Send send) {
        if (leaving == whole.all())
            return lead(whole);
        Burst part = whole.select(leaving);
        const Waiting outer = std::exchange(_waiting, {&whole, leaving}); // the way may lead here
        lead(part);
        Burst none;
        rejoin(none, send);
        _waiting = outer;
    }

    /// Returns whether packets are waiting for others to come back.
    bool is_taken() const { return _waiting.whole; }

    /// Takes a burst at the end of the longer way, also one that was held there.
    template <typename Send>
    void rejoin(Burst &back, Send send) {
        if (const Waiting waiting = std::exchange(_waiting, {}); waiting.whole) {
            Burst &whole = *waiting.whole;
            Positions missing = 0;
            Positions others = back.all();
            unsigned next = 0;
            for_each_position(waiting.leaving, [&](unsigned i) {
                if (next < back.size && back.handle[next] == whole.handle[i])
                    others &= ~position(next++);
                else
                    missing |= position(i);
            });
            if (missing)
                whole.keep(whole.all() & ~missing);
            send(whole);
            back.keep(others);
        }
        if (back.size > 0)
            send(back);
    }

private:
    struct Waiting {
        Burst *whole = nullptr;
        Positions leaving = 0;
    };

    Waiting _waiting;
};

} // namespace nearslice
