// The TCP_TIMEOUT and UDP_TIMEOUT keywords.
#pragma once

#include "chain/transport.hh"
#include "support/glue.hh"

#include <click/args.hh>

namespace nearslice {

inline Args &read_timeouts(Args &args, Timeouts &timeouts) {
    constexpr uint32_t longest = 365 * 24 * 3600; // keeps deadlines far from overflow
    args.read("TCP_TIMEOUT", SecondsArg(), timeouts.tcp)
        .read("UDP_TIMEOUT", SecondsArg(), timeouts.udp);
    if (std::max(timeouts.tcp, timeouts.udp) > longest)
        args.error("a timeout is too long: give at most a year");
    return args;
}

} // namespace nearslice
