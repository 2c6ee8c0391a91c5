// The timestamp that travels in a packet.
//
// It takes the last 18 bytes of a TCP, UDP or ICMP echo payload, from an even offset: all that a
// 60-byte UDP frame has, and away from tunnel headers and whatever DPI reads first. One of its
// words balances the others, so its bytes sum to the same as those that they replace, and every
// checksum over them stays valid, those of tunnelled and fragmented packets too.
#pragma once

#include "net/checksum.hh"

#include <algorithm>
#include <optional>

namespace nearslice {

/// A packet's direction, which only a two-way replay tells.
enum class Leg : uint8_t { request, reply, one_way };

/// The fields are in the generator's byte order.
struct [[gnu::packed, gnu::may_alias]] Stamp {
    static constexpr uint16_t first_marker = 0xc59c; ///< a stamp's marker is this plus its Leg
    static constexpr unsigned time_bits = 48;
    static constexpr unsigned sequence_bits = 25;
    static constexpr uint32_t sequence_mask = (1U << sequence_bits) - 1;

    /// Each generator core numbers its own stream. The last stream is all cores' warm-up.
    static constexpr unsigned streams = 127;
    static constexpr unsigned warm_up_stream = streams;

    /// The sequence number of a request of the warm-up has the sender's own stream above this many
    /// bits.
    static constexpr unsigned warm_up_sequence_bits = 18;

    uint64_t marker_and_time; ///< the send time in nanoseconds, modulo 2^48, above the marker
    uint32_t stream_and_sequence;
    uint32_t lag; ///< from the scheduled to the actual send time; see pack_lag()
    uint16_t balance;

    /// `replaced_sum` is the folded sum of the bytes that the stamp overwrites.
    [[gnu::always_inline]] static Stamp make(unsigned stream, uint32_t sequence, uint64_t sent_ns,
                                             uint64_t lag_ns, uint16_t replaced_sum,
                                             Leg leg = Leg::one_way) {
        const uint64_t first =
            sent_ns << (64 - time_bits) | (first_marker + static_cast<unsigned>(leg));
        const uint32_t number = stream << sequence_bits | (sequence & sequence_mask);
        const uint32_t lag = pack_lag(lag_ns);
        const uint16_t sum = fold((first >> 32) + (first & UINT32_MAX) + number + lag);
        return {first, number, lag, fold(change(sum, replaced_sum))};
    }

    /// Returns the nanoseconds since it was sent, or nothing if these bytes are no stamp, or one
    /// over an hour old.
    std::optional<uint64_t> age_ns(uint64_t now_ns) const {
        constexpr uint64_t oldest_ns = 3'600'000'000'000;
        constexpr unsigned shift = 64 - time_bits;
        const uint64_t age = (now_ns - sent_ns()) << shift >> shift;
        const uint16_t leg_number = marker_and_time - first_marker;
        if (leg_number > static_cast<uint16_t>(Leg::one_way) || age > oldest_ns)
            return std::nullopt;
        return age;
    }

    uint64_t sent_ns() const {
        return marker_and_time >> (64 - time_bits);
    }
    Leg leg() const {
        return static_cast<Leg>(marker_and_time - first_marker);
    }

    bool is_warm_up() const {
        return stream() == warm_up_stream;
    }

    /// Returns the stream of the core that sent a request, in the warm-up too.
    unsigned sender() const {
        return is_warm_up() ? sequence() >> warm_up_sequence_bits : stream();
    }

    unsigned stream() const {
        return stream_and_sequence >> sequence_bits;
    }
    uint32_t sequence() const {
        return stream_and_sequence & sequence_mask;
    }

    uint64_t lag_ns() const {
        return lag < exact_lag ? lag : exact_lag + ((lag - exact_lag) << coarse_lag_bits);
    }

private:
    static constexpr uint64_t exact_lag = uint64_t{1} << 31;
    static constexpr unsigned coarse_lag_bits = 10;

    /// Packs a lag so that it is exact to 2.1 s, and then to a microsecond for 36 minutes.
    static uint32_t pack_lag(uint64_t lag_ns) {
        if (__builtin_expect(lag_ns < exact_lag, 1))
            return lag_ns;
        return std::min<uint64_t>(exact_lag + ((lag_ns - exact_lag) >> coarse_lag_bits),
                                  UINT32_MAX);
    }
};
static_assert(sizeof(Stamp) == 18);

/// Where the payload of a packet lies in its frame.
struct PayloadSpan {
    unsigned start;
    unsigned end;
    bool fragment;

    bool holds_stamp() const { return end - start >= sizeof(Stamp); }
    unsigned stamp_at() const { return (end - static_cast<unsigned>(sizeof(Stamp))) & ~1U; }
};

/// Finds the payload of a TCP, UDP or ICMP echo packet, or of a fragment that may be of one, if its
/// lengths agree. The IP length rules, so Ethernet padding is never taken for payload.
std::optional<PayloadSpan> find_payload(const uint8_t *frame, unsigned bytes);

/// Does the same in less time, but finds only TCP and UDP over IPv4.
[[gnu::always_inline]] inline std::optional<PayloadSpan> find_ipv4_payload(const uint8_t *frame,
                                                                           unsigned bytes) {
    const EtherPayload ether = ether_payload(frame, bytes);
    const auto *ip = reinterpret_cast<const Ipv4Header *>(frame + ether.offset);
    if (ether.type != ethertype_ipv4 || !is_whole_ipv4(ip, bytes - ether.offset) ||
        !ip->is_tcp_or_udp())
        return std::nullopt;
    const unsigned room = ip->total_bytes() - ip->header_bytes();
    unsigned header = 0;
    if (!ip->is_later_fragment()) {
        header = ip->is_tcp() ? tcp_header_bytes : udp_header_bytes;
        if (ip->is_tcp() && room >= header)
            header = std::max(header, (ip->payload()[tcp_words_at] >> 4) * 4U);
    }
    if (header > room)
        return std::nullopt;
    return PayloadSpan{ether.offset + ip->header_bytes() + header, ether.offset + ip->total_bytes(),
                       ip->is_fragment()};
}

/// Lengthens a short payload with zeros until it holds a stamp, and with it every length that
/// encloses it. Checksums stay as right or as wrong as they were. Returns false for a fragment,
/// which cannot grow, and if the frame would exceed `max_bytes`.
bool grow_to_hold_stamp(uint8_t *frame, PayloadSpan &payload, unsigned max_bytes);

} // namespace nearslice
