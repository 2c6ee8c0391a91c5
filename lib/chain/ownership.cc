#include "chain/ownership.hh"

#include "base/error.hh"

namespace nearslice {

Ownership::Ownership(const NaptConfig &config, unsigned cores)
    : _cores(cores), _first_port(config.first_port),
      _ports(config.last_port - config.first_port + 1U) {
    if (_ports < cores)
        throw InputError("the port range is too small: each of ", cores, " threads needs a port");
    for (unsigned byte = 0; byte < _by_last_byte.size(); ++byte)
        _by_last_byte[byte] = byte % cores;
    for (const Forward &forward : config.forwards) {
        _forwarded_ports[net16(forward.outside.port())] = true;
        _forwards[forward.outside.bits] = of_host(forward.inside.address());
    }
}

} // namespace nearslice
