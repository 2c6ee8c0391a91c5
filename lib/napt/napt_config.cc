#include "napt/napt_config.hh"

#include "base/error.hh"
#include "base/text.hh"
#include "net/address.hh"

namespace nearslice {

namespace {

using Words = std::vector<std::string_view>;

/// Reads an address, a prefix or a range, and returns its first and last address in host order.
std::optional<std::pair<uint32_t, uint32_t>> parse_block(std::string_view word) {
    const size_t mark = word.find_first_of("/-");
    const std::optional<uint32_t> first = parse_address(word.substr(0, mark));
    if (!first || mark == std::string_view::npos)
        return first ? std::optional(std::pair(*first, *first)) : std::nullopt;
    if (word[mark] == '-') {
        const std::optional<uint32_t> last = parse_address(word.substr(mark + 1));
        return last >= first ? std::optional(std::pair(*first, last.value_or(0))) : std::nullopt;
    }
    const std::optional<uint32_t> length = parse_unsigned(word.substr(mark + 1), 32);
    if (!length)
        return std::nullopt;
    return std::pair(*first & netmask(*length), *first | ~netmask(*length));
}

/// Takes an address, a port, or both from the front. What is absent is 0.
Endpoint take_endpoint(Words &words, uint8_t protocol) {
    const std::optional<uint32_t> address = words.empty() ? std::nullopt : parse_address(words[0]);
    words.erase(words.begin(), words.begin() + address.has_value());
    const uint32_t port = words.empty() ? 0 : parse_unsigned(words[0], UINT16_MAX).value_or(0);
    words.erase(words.begin(), words.begin() + (port > 0));
    return Endpoint::of(net32(address.value_or(0)), net16(port), protocol);
}

} // namespace

void NaptConfig::add_addresses(std::string_view text) {
    for (const std::string_view word : split(text, " \t\r\n,\"")) {
        const std::optional<std::pair<uint32_t, uint32_t>> block = parse_block(word);
        if (!block || block->first == 0)
            throw InputError(quote(word), " is not a public address: write it like 192.0.2.1, "
                                          "192.0.2.0/28 or 192.0.2.1-192.0.2.9");
        for (uint64_t address = block->first; address <= block->second; ++address) {
            if (std::count(addresses.begin(), addresses.end(), net32(address)) == 0)
                addresses.push_back(net32(address));
            if (addresses.size() > max_addresses)
                throw InputError(quote(word), " makes the pool too large: give at most ",
                                 max_addresses, " addresses");
        }
    }
}

void NaptConfig::set_ports(std::string_view text) {
    const Words ends = split(text, "- \t\"");
    const auto end = [&](size_t i) {
        return ends.size() == 2 ? parse_unsigned(ends[i], UINT16_MAX).value_or(0) : 0;
    };
    if (end(0) == 0 || end(1) < end(0))
        throw InputError("PORTS ", quote(text),
                         " is no range: give FIRST-LAST, rising, within 1-65535");
    first_port = end(0);
    last_port = end(1);
}

void NaptConfig::set_filtering(std::string_view text) {
    const auto index =
        find_name(text, {"endpoint-independent", "address-dependent", "address-and-port-dependent"},
                  "-_ \t\"");
    if (!index)
        throw InputError(
            "unknown filtering ", quote(text),
            ": use endpoint-independent, address-dependent or address-and-port-dependent");
    filtering = static_cast<Filtering>(*index);
}

void NaptConfig::add_forward(std::string_view text) {
    const std::string lower = lower_case(text);
    Words words = split(lower, ": \t\r\n\"");
    const uint8_t protocol = words.empty()       ? 0
                             : words[0] == "tcp" ? protocol_tcp
                             : words[0] == "udp" ? protocol_udp
                                                 : 0;
    words.erase(words.begin(), words.begin() + (protocol != 0));
    Endpoint outside = take_endpoint(words, protocol);
    Endpoint inside = take_endpoint(words, protocol);
    if (!protocol || !outside.port() || !inside.address() || !words.empty())
        throw InputError(
            "forward ", quote(text),
            " is malformed: write it like tcp 80 10.0.0.2:8080, or udp 192.0.2.1:53 10.0.0.2");
    if (!outside.address() && !addresses.empty())
        outside = outside.at(addresses.front());
    if (!inside.port())
        inside = Endpoint::of(inside.address(), outside.port(), protocol);

    if (std::count(addresses.begin(), addresses.end(), outside.address()) == 0)
        throw InputError("forward ", quote(text),
                         " is from an address outside the pool: add it as an ADDRESS");
    for (const Forward &other : forwards)
        if (other.outside == outside || other.inside == inside)
            throw InputError("forward ", quote(text), " repeats an end of another: remove one");
    forwards.push_back({outside, inside});
}

Ownership::Ownership(const NaptConfig &config, unsigned cores)
    : _cores(cores), _first_port(config.first_port),
      _ports(config.last_port - config.first_port + 1U) {
    if (_ports < cores)
        throw InputError("the port range is too small: each of ", cores, " threads needs a port");
    for (unsigned byte = 0; byte < _by_last_byte.size(); ++byte)
        _by_last_byte[byte] = byte % host_classes % cores;
    for (const Forward &forward : config.forwards) {
        _forwarded_ports[net16(forward.outside.port())] = true;
        _forwards[forward.outside.bits] = of_host(forward.inside.address());
    }
}

} // namespace nearslice
