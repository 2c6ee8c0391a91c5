// One flow of a synthetic trace, which writes its own frames.
#pragma once

#include <array>
#include <cstdint>

namespace nearslice {

enum class Sender { client, server };

class SynthFlow {
public:
    struct End {
        uint32_t address; ///< in IPv4; the IPv6 address is made from it
        uint16_t port;
        uint32_t sequence; ///< the next that it sends
    };

    SynthFlow(End client, End server, uint8_t protocol)
        : protocol(protocol), _ends{client, server} {}

    /// Makes the flow start with its opening: a packet each way, and for TCP the handshake.
    void open(uint32_t server_sequence);

    /// Returns who must send the next packet for the opening, or else `otherwise`.
    Sender next_sender(Sender otherwise) const;

    /// Writes the next frame over the last, or over zeros. Returns its length, which is `bytes`,
    /// unless its headers take more or it is a SYN, which has no payload.
    unsigned write(uint8_t *frame, unsigned bytes, Sender sender, uint16_t identification);

    uint8_t protocol;
    bool over_ipv6 = false;

private:
    enum class Stage : uint8_t { request, reply, acknowledgement, established };

    uint8_t *write_ip(uint8_t *frame, unsigned transport_bytes, Sender sender,
                      uint16_t identification) const;

    Stage _stage = Stage::established;
    std::array<End, 2> _ends; ///< by Sender
};

} // namespace nearslice
