// Translates later fragments, which have no ports, as their datagram's first fragment was.
//
// Nothing is reassembled. A fragment that overtakes its first is held until that comes.
#pragma once

#include "flow/ipv6_key.hh"
#include "flow/recent_table.hh"
#include "net/burst.hh"

#include <vector>

namespace nearslice {

/// The fragment table of one core and one direction. Its memory is fixed: new datagrams push old
/// ones out.
class Fragments {
public:
    static constexpr unsigned max_held = 256;
    static constexpr uint32_t hold_seconds = 2;
    static constexpr uint32_t memory_seconds = 15; ///< RFC 791's reassembly timer

    /// Returns the datagram that a fragment belongs to.
    static FlowKey datagram_of(const Ipv4Header *ip);
    static Ipv6FlowKey datagram_of(const Ipv6Header *ip);

    /// Only a table made `for_ipv6` may be given IPv6 fragments, which must have passed
    /// check_protocol().
    explicit Fragments(bool for_ipv6);

    /// Gives a translated first fragment an identification that no other recent datagram between
    /// its new addresses has, though several senders now share one (RFC 6864, section 5.3.1). The
    /// numbers of each of `cores` are its own.
    void assign_identification(const FlowKey &datagram, Ipv4Header *first, unsigned core,
                               unsigned cores, uint32_t now);

    /// Records how a first fragment was translated. `datagram` is its key from before that.
    void record_first(const FlowKey &datagram, const Ipv4Header *first, Verdict verdict,
                      uint32_t now);
    void record_first(const Ipv6FlowKey &datagram, const Ipv6Header *first, Verdict verdict,
                      uint32_t now);

    /// Translates a later fragment of either version as its first was, or holds it until that
    /// comes.
    Verdict translate_later(void *handle, Ipv4Header *ip, uint32_t bytes, uint32_t now);

    /// Returns whether release() may have anything to give.
    bool has_pending(uint32_t now) const {
        return !_held.empty() && (_first_arrived || now > _held.front().since + hold_seconds);
    }

    /// Adds to `burst` the held fragments whose first has come, and those that waited in vain.
    void release(Burst &burst, uint32_t now);

    size_t held() const { return _held.size(); }
    size_t bytes() const { return _ipv4.bytes() + _ipv6.bytes() + max_held * sizeof(Held); }

private:
    struct Entry {
        FlowKey key;
        uint32_t source;
        uint32_t destination;
        uint32_t since;
        uint16_t identification;
        Verdict verdict;
    };

    struct Ipv6Entry {
        Ipv6FlowKey key;
        Ipv6Address source;
        Ipv6Address destination;
        uint32_t since;
        Verdict verdict;
    };

    struct Held {
        void *handle;
        Ipv4Header *ip;
        uint32_t bytes;
        uint32_t since;
    };

    std::optional<Verdict> follow_first(Ipv4Header *ip, uint32_t now);

    RecentTable<Entry> _ipv4;
    RecentTable<Ipv6Entry> _ipv6;
    std::vector<Held> _held;     ///< oldest first
    bool _first_arrived = false; ///< whether a first fragment has come since the last release
    uint32_t _numbers_used = 0;
};

} // namespace nearslice
