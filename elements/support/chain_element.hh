// The base class of the chain's elements, which acts on the verdicts of a burst. Every packet that
// comes in is pushed on, kept by an engine, or freed and counted under the reason for its drop.
//
// Where the next element is a BurstElement, it is given the burst itself. A row of our elements
// therefore walks Click's list of packets only once.
#pragma once

#include "net/burst.hh"
#include "net/ipv6.hh"
#include "support/glue.hh"

#include <click/batchelement.hh>
#include <click/packet_anno.hh>
#include <click/sync.hh>

namespace nearslice {

inline Packet *packet_of(const Burst &burst, unsigned i) {
    return static_cast<Packet *>(burst.handle[i]);
}

/// The packet must have an IP header annotation.
inline Ipv4Header *header_of(const Packet *packet) {
    return reinterpret_cast<Ipv4Header *>(const_cast<uint8_t *>(packet->network_header()));
}

/// Adds a packet, which must have an IP header annotation, to a burst.
inline void add_packet(Burst &burst, Packet *packet) {
    burst.add(packet, header_of(packet), packet->network_length());
}

/// Sets the destination address annotation as IPv6 elements read it. It covers that of IPv4.
inline void annotate_ipv6_destination(Packet *packet, const Ipv6Address &address) {
    std::memcpy(packet->anno_u8() + DST_IP6_ANNO_OFFSET, address.data(), address.size());
}

/// What is known of a burst's packets.
enum class Condition {
    linked,   ///< they still point to each other in order, as their batch had them
    unlinked, ///< they do not
    raw,      ///< nor that, and some are shared or have no IP header, so they go on as a batch
};

/// Returns the condition of a burst once packets have left or joined it.
inline Condition rearranged(Condition condition) {
    return std::max(condition, Condition::unlinked);
}

class BurstElement;

class ChainElement : public BatchElement {
public:
    const char *processing() const override { return PUSH; }
    int initialize(ErrorHandler *errh) override CLICK_COLD;
    void add_handlers() override CLICK_COLD;

    void push(int port, Packet *packet) final;

    /// Returns this thread's counts.
    VerdictCounts &verdicts() { return *_verdicts; }

protected:
    /// Sends the packets that passed to one output, and drops the others. It may change `burst`.
    void emit(int port, Burst &burst, Condition condition);

    /// Does the same for some of the packets, and leaves `burst` as it is.
    void emit(int port, const Burst &burst, Positions among, Condition condition);

    /// Sends all the packets, and does not count them.
    void send(int port, Burst &burst, Condition condition);

    /// Sends packets with any of `verdicts` to `port` instead of freeing them. Drops still count as
    /// such.
    void divert(VerdictSet verdicts, int port) {
        _diverted = verdicts;
        _diversion = port;
    }

    VerdictCounts total() const;

private:
    per_thread<VerdictCounts> _verdicts;
    std::vector<BurstElement *> _next; ///< by output; null for any other kind of element
    VerdictSet _diverted = 0;
    int _diversion = 0;
};

} // namespace nearslice
