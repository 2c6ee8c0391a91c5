// The slow path's view of a packet. It takes any IPv4 packet that names a flow: TCP, UDP or an ICMP
// query, whole or as its first fragment, or an ICMP error that quotes one of those.
#pragma once

#include "flow/flow_key.hh"
#include "net/headers.hh"
#include "net/verdict.hh"

namespace nearslice {

/// Changes the addresses in the header alone, as for a later fragment.
void set_addresses(Ipv4Header *ip, uint32_t source, uint32_t destination);

/// Passes a packet with a sound header length and a protocol that has flows. A later fragment must
/// also keep clear of the transport header, which it could otherwise overwrite (RFC 3128).
Verdict check_protocol(const Ipv4Header *ip, unsigned bytes);

class FlowPacket {
public:
    /// The packet must have passed check_protocol(), and must not be a later fragment.
    FlowPacket(Ipv4Header *ip, unsigned bytes);

    /// Returns whether the packet can be translated. The other functions are only for one that
    /// passes.
    Verdict verdict() const { return _verdict; }

    /// Returns the packet's flow. For an error that is the quoted packet's flow reversed, which is
    /// the way in which the error travels.
    const FlowKey &key() const { return _key; }

    bool is_error() const { return _subject != _ip; }
    bool is_icmp_reply() const { return _is_reply; }
    uint8_t tcp_flags() const;

    /// An error that a router on the way sent keeps its own source, outside the quote.
    void set_source(Endpoint source);
    void set_destination(Endpoint destination);

    /// These keep the port.
    void set_source_address(uint32_t address) { set_source(_key.source().at(address)); }
    void set_destination_address(uint32_t address) {
        set_destination(_key.destination().at(address));
    }

private:
    Verdict read_quote();
    Verdict read_key();
    void rewrite(bool source, Endpoint from, Endpoint to);

    Ipv4Header *_ip;
    Ipv4Header *_subject;      ///< the packet itself, or the one that it quotes
    unsigned _transport_bytes; ///< of the subject that are present
    FlowKey _key{};
    bool _is_reply = false;
    Verdict _verdict;
};

} // namespace nearslice
