// The base class of the chain's elements. It cuts Click's batches into the bursts that engines
// take, and acts on their verdicts. Every packet that comes in is pushed on, kept by an engine, or
// freed and counted under the reason for its drop.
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

class ChainElement : public BatchElement {
public:
    const char *processing() const override { return PUSH; }
    void add_handlers() override CLICK_COLD;

    void push(int port, Packet *packet) final;

protected:
    /// Whether the packets of a burst still point to each other in order, as their batch had them.
    enum class Links { intact, broken };

    /// Calls `process(burst, links)` for each burst of the batch. Packets with no IP header are
    /// dropped, and an element that `rewrites` gets the others unshared.
    template <bool rewrites, typename Process>
    [[gnu::always_inline]] void for_each_burst(PacketBatch *batch, Process process) {
        for (Packet *next = batch->first(); next;) {
            Burst burst;
            Links links = Links::intact;
            unsigned size = 0;
            while (next && size < Burst::capacity) {
                Packet *packet = next;
                next = packet->next();
                if (unlikely(!has_ip_header(packet) || (rewrites && packet->shared()))) {
                    links = Links::broken;
                    if (!(packet = slow_path(packet)))
                        continue;
                }
                burst.handle[size] = packet;
                burst.ip[size] = header_of(packet);
                burst.bytes[size++] = packet->network_length();
            }
            burst.size = size;
            process(burst, links);
        }
    }

    /// Is a quicker way for an element that takes one short step for each packet. It calls
    /// `rewrite(ip)` for the batch's packets until that returns false, and sends on those before.
    /// Returns the rest for for_each_burst(), or null.
    template <typename Rewrite>
    [[gnu::always_inline]] PacketBatch *pass_while(int port, PacketBatch *batch, Rewrite rewrite) {
        if (unlikely(in_batch_mode != BATCH_MODE_YES))
            return batch;
        Packet *last = nullptr;
        Packet *next = batch->first();
        unsigned count = 0;
        for (; next && likely(has_ip_header(next) && !next->shared() && rewrite(header_of(next)));
             ++count) {
            last = next;
            next = next->next();
        }
        if (count > 0) {
            verdicts()[Verdict::pass] += count;
            output_push_batch(port, batch->make_tail(last, count));
        }
        return next ? PacketBatch::start_head(next) : nullptr;
    }

    /// Sends the packets that passed to one output, and drops the others.
    void emit(int port, Burst &burst, Links links);

    /// Sends packets with any of `verdicts` to `port` instead of freeing them. Drops still count as
    /// such.
    void divert(VerdictSet verdicts, int port) {
        _diverted = verdicts;
        _diversion = port;
    }

    VerdictCounts &verdicts() { return *_verdicts; }
    VerdictCounts total() const;

private:
    static bool has_ip_header(const Packet *packet) {
        return packet->has_network_header() &&
               packet->network_length() >= static_cast<int>(sizeof(Ipv4Header));
    }

    Packet *slow_path(Packet *packet);
    void emit_by_verdict(int port, Burst &burst);
    void send(int port, void *const *packets, unsigned count, Links links);

    per_thread<VerdictCounts> _verdicts;
    VerdictSet _diverted = 0;
    int _diversion = 0;
};

} // namespace nearslice
