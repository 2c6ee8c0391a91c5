#include "chain/flow_key.hh"

#include "base/error.hh"
#include "net/address.hh"
#include "net/headers.hh"

namespace nearslice {

std::string format_endpoint(Endpoint endpoint) {
    return concat(format_address(net32(endpoint.address())), ':', net16(endpoint.port()));
}

std::string format_flow(const FlowKey &key) {
    const char *protocol = key.protocol() == protocol_tcp   ? "tcp "
                           : key.protocol() == protocol_udp ? "udp "
                                                            : "icmp ";
    return protocol + format_endpoint(key.source()) + ' ' + format_endpoint(key.destination());
}

} // namespace nearslice
