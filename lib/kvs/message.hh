// SliceKVS's requests and replies, which are UDP payloads. docs/formats.md has the format.
#pragma once

#include "base/cpu.hh"
#include "net/headers.hh"

#include <array>

namespace nearslice {

using KvKey = std::array<uint8_t, line_bytes>;
inline constexpr unsigned max_kv_value = 1024;

enum class KvOperation : uint8_t { get = 1, set, erase };
enum class KvStatus : uint8_t { request, ok, not_found, full, no_room };

/// The fixed part of a message. The value follows it, padded to an even length, and anything after
/// that is the trailer.
struct [[gnu::packed, gnu::may_alias]] KvMessage {
    static constexpr uint16_t expected_magic = net16(0x4b56);
    static constexpr uint8_t expected_version = 1;

    uint16_t magic;
    uint8_t version;
    KvOperation operation;
    KvStatus status;
    uint8_t reserved;
    uint16_t value_length;
    uint32_t id;
    KvKey key;

    static constexpr unsigned bytes_with(unsigned value_bytes) {
        return 76 + round_up(value_bytes, 2);
    }

    unsigned value_bytes() const {
        return net16(value_length);
    }
    uint8_t *value() {
        return reinterpret_cast<uint8_t *>(this + 1);
    }
    const uint8_t *value() const {
        return reinterpret_cast<const uint8_t *>(this + 1);
    }
};
static_assert(sizeof(KvMessage) == KvMessage::bytes_with(0));

/// Returns the message in a packet of which `bytes` are present, or null unless it is whole and of
/// our version.
inline KvMessage *find_kv_message(Ipv4Header *ip, unsigned bytes) {
    if (!is_whole_ipv4(ip, bytes) || ip->protocol != protocol_udp || ip->is_fragment())
        return nullptr;
    const unsigned udp_bytes = ip->total_bytes() - ip->header_bytes();
    auto *message = reinterpret_cast<KvMessage *>(ip->payload() + udp_header_bytes);
    const bool sound =
        udp_bytes >= udp_header_bytes + sizeof(KvMessage) &&
        net16(load<uint16_t>(ip->payload() + udp_length_at)) == udp_bytes &&
        message->magic == KvMessage::expected_magic &&
        message->version == KvMessage::expected_version && message->operation >= KvOperation::get &&
        message->operation <= KvOperation::erase && message->value_bytes() <= max_kv_value &&
        udp_bytes >= udp_header_bytes + KvMessage::bytes_with(message->value_bytes());
    return sound ? message : nullptr;
}

} // namespace nearslice
