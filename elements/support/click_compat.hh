// All that differs between FastClick's main branch, which the code is written for, and its metron
// branch. An element includes this before <click/dpdkdevice.hh>.
#pragma once

#include <click/config.h>

#include "pool/dpdk_compat.hh"

#include <click/packet.hh>

// With its flow API, FastClick's header asks for one of testpmd's, which nothing installs.
#define CLICK_FLOWRULEPARSER_H

namespace nearslice {

#if !CLICK_PACKET_USE_DPDK // such a build has no packets but mbufs
/// Makes a packet in the caller's buffer. Its annotations may be left uncleared.
inline WritablePacket *make_bare_packet(unsigned char *data, uint32_t length,
                                        Packet::buffer_destructor_type destructor, void *argument,
                                        int headroom, int tailroom) {
#ifdef DPDK_ANNO_SIZE
    return Packet::make(data, length, destructor, argument, headroom, tailroom, false);
#else
#define DPDK_ANNO_SIZE 0
    return Packet::make(data, length, destructor, argument, headroom, tailroom);
#endif
}
#endif

} // namespace nearslice
