// The unit of work of every chain engine.
#pragma once

#include "net/ipv6.hh"
#include "net/verdict.hh"

namespace nearslice {

/// The host fills in the packets, each with at least the 20 bytes of a fixed IPv4 header. An engine
/// changes them in place and sets the verdicts of those that do not simply pass, which the host
/// then acts on.
struct Burst {
    static constexpr unsigned capacity = 64;

    template <typename T>
    using Column = std::array<T, capacity>;

    unsigned size = 0;
    VerdictSet exceptions = 0; ///< the verdicts given, other than `pass`
    bool met_ipv6 = false;     ///< a flow engine sets it, so that IPv4 needs no second look
    Column<Verdict> verdict{};
    Column<void *> handle;   ///< the host's own name for the packet
    Column<Ipv4Header *> ip; ///< or, where its version says so, see ipv6()
    Column<uint32_t> bytes;  ///< that the buffer holds from the IP header on
    Column<uint16_t> owner;  ///< with Verdict::handover

    void add(void *packet, Ipv4Header *header, uint32_t header_on_bytes) {
        handle[size] = packet;
        ip[size] = header;
        verdict[size] = Verdict::pass;
        bytes[size++] = header_on_bytes;
    }

    /// Returns the header of a packet whose version is 6.
    Ipv6Header *ipv6(unsigned i) const { return reinterpret_cast<Ipv6Header *>(ip[i]); }

    void set_verdict(unsigned i, Verdict outcome) {
        verdict[i] = outcome;
        exceptions |= bit(outcome) & ~bit(Verdict::pass);
    }

    /// Counts every packet's verdict. It calls `keep(from, to)` to close up the packets whose
    /// verdicts are `passing`, and `reject(i)` for each other one that the host still owns. Returns
    /// how many were kept.
    template <typename Keep, typename Reject>
    [[gnu::always_inline]] unsigned sort_by_verdict(VerdictSet passing, VerdictCounts &counts,
                                                    Keep keep, Reject reject) {
        unsigned kept = 0;
        for (unsigned i = 0, count = size; i < count; ++i) {
            const VerdictSet outcome = bit(verdict[i]);
            ++counts[verdict[i]];
            if (__builtin_expect(!(outcome & (passing | bit(Verdict::consumed))), 0))
                reject(i);
            keep(i, kept);
            kept += (outcome & passing) != 0;
        }
        return kept;
    }

    /// Adds the packets that were given `outcome` to `other`, and marks them consumed here.
    void move_to(Burst &other, Verdict outcome) {
        for (unsigned i = 0; i < size; ++i)
            if (verdict[i] == outcome) {
                other.add(handle[i], ip[i], bytes[i]);
                set_verdict(i, Verdict::consumed);
            }
    }
};

} // namespace nearslice
