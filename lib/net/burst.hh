// The unit of work of every chain engine.
#pragma once

#include "net/ipv6.hh"
#include "net/verdict.hh"

namespace nearslice {

/// Some of a burst's packets. Bit i stands for packet i.
using Positions = uint64_t;

constexpr Positions position(unsigned i) {
    return Positions{1} << i;
}

template <typename Visit>
[[gnu::always_inline]] inline void for_each_position(Positions positions, Visit visit) {
    for (; positions; positions &= positions - 1)
        visit(static_cast<unsigned>(__builtin_ctzll(positions)));
}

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

    Positions all() const { return size ? UINT64_MAX >> (capacity - size) : 0; }

    /// Returns a burst of these packets, with no verdicts.
    Burst select(Positions chosen) const {
        Burst part;
        part.copy(*this, chosen);
        return part;
    }

    /// Closes up these packets, and forgets the others and all verdicts.
    void keep(Positions chosen) {
        copy(*this, chosen);
        exceptions = 0;
        verdict.fill(Verdict::pass);
    }

    /// Counts the verdicts of the packets `among`, and returns those whose verdicts are `passing`.
    /// It calls `reject(i)` for each other one that the host still owns.
    template <typename Reject>
    [[gnu::always_inline]] Positions sort_by_verdict(Positions among, VerdictSet passing,
                                                     VerdictCounts &counts, Reject reject) const {
        Positions passed = 0;
        for_each_position(among, [&](unsigned i) {
            const VerdictSet outcome = bit(verdict[i]);
            ++counts[verdict[i]];
            if (__builtin_expect(!(outcome & (passing | bit(Verdict::consumed))), 0))
                reject(i);
            passed |= Positions{(outcome & passing) != 0} << i;
        });
        return passed;
    }

    /// Adds the packets that were given `outcome` to `other`, and marks them consumed here.
    void move_to(Burst &other, Verdict outcome) {
        for (unsigned i = 0; i < size; ++i)
            if (verdict[i] == outcome) {
                other.add(handle[i], ip[i], bytes[i]);
                set_verdict(i, Verdict::consumed);
            }
    }

private:
    void copy(const Burst &from, Positions chosen) {
        unsigned count = 0;
        for_each_position(chosen, [&](unsigned i) {
            handle[count] = from.handle[i];
            ip[count] = from.ip[i];
            bytes[count++] = from.bytes[i];
        });
        size = count;
    }
};

} // namespace nearslice
