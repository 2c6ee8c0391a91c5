#include "balancer/balancer.hh"

#include "balancer/version_balancer.hh"
#include "base/error.hh"

#include <utility>

namespace nearslice {

std::vector<Backend> BalancerConfig::backends_of(bool ipv6) const {
    std::vector<Backend> chosen;
    std::copy_if(backends.begin(), backends.end(), std::back_inserter(chosen),
                 [&](const Backend &backend) { return backend.address.is_ipv6() == ipv6; });
    return chosen;
}

Balancer::Balancer(BalancerConfig config, const std::vector<TableLocation> &locations)
    : FlowEngine(locations.size(), config.capacity, true), _config(std::move(config)) {
    check_capacity(_config.capacity_of(true));
    if (_config.backends.empty())
        throw InputError("there is no backend: give at least one BACKEND address");
    if (_config.bypass && _config.vips.empty())
        throw InputError("without a VIP every flow is balanced, so nothing can bypass: give a VIP");
    for (const IpAddress &vip : _config.vips)
        if (_config.backends_of(vip.is_ipv6()).empty())
            throw InputError("VIP ", vip.text(), " has no backend of its IP version: give one");
    _ipv4 = std::make_unique<VersionBalancer<Ipv4>>(_config, locations);
    _ipv6 = std::make_unique<VersionBalancer<Ipv6>>(_config, locations);
}

Balancer::~Balancer() = default;

void Balancer::process(unsigned core, Direction direction, Burst &burst, uint64_t now_ms) {
    _ipv4->process(core, direction, burst, fragments(core, direction), seconds(now_ms));
    if (__builtin_expect(burst.met_ipv6, 0))
        process_ipv6(core, direction, burst, seconds(now_ms));
}

/// Takes the IPv6 packets through as a burst of their own.
[[gnu::noinline]] void Balancer::process_ipv6(unsigned core, Direction direction, Burst &burst,
                                              uint32_t now) {
    Burst ipv6;
    Burst::Column<uint8_t> positions;
    for (unsigned i = 0; i < burst.size; ++i) {
        if (burst.ip[i]->version() != 6)
            continue;
        if (burst.bytes[i] < sizeof(Ipv6Header)) {
            burst.set_verdict(i, Verdict::bad_ip_header);
            continue;
        }
        positions[ipv6.size] = i;
        ipv6.add(burst.handle[i], burst.ip[i], burst.bytes[i]);
    }
    _ipv6->process(core, direction, ipv6, fragments(core, direction), now);
    for (unsigned i = 0; ipv6.exceptions && i < ipv6.size; ++i)
        burst.set_verdict(positions[i], ipv6.verdict[i]);
}

bool Balancer::expire(unsigned core, uint64_t now_ms) {
    const bool behind = _ipv4->expire(core, now_ms);
    return _ipv6->expire(core, now_ms) || behind;
}

size_t Balancer::take_flows(Balancer &old) {
    take_fragments(old);
    return _ipv4->take_flows(*old._ipv4) + _ipv6->take_flows(*old._ipv6);
}

BackendSet &Balancer::set_of(IpAddress address) const {
    return address.is_ipv6() ? _ipv6->backends() : _ipv4->backends();
}

void Balancer::add_backend(Backend backend) {
    if (_config.backends_of(backend.address.is_ipv6()).empty())
        throw InputError("there is no table for the flows of ", backend.address.text(),
                         ": start with a BACKEND of its IP version");
    set_of(backend.address).add(backend);
}

void Balancer::set_backend_state(IpAddress address, Backend::State state) {
    set_of(address).set_state(address, state);
}

std::vector<BackendReport> Balancer::backends() const {
    std::vector<BackendReport> reports = _ipv4->backends().report();
    for (const BackendReport &report : _ipv6->backends().report())
        reports.push_back(report);
    return reports;
}

size_t Balancer::flows() const {
    return _ipv4->flows() + _ipv6->flows();
}

uint64_t Balancer::ambiguous_flows() const {
    return _ipv4->ambiguous_flows() + _ipv6->ambiguous_flows();
}

size_t Balancer::table_bytes() const {
    return _ipv4->table_bytes() + _ipv6->table_bytes();
}

bool Balancer::placed() const {
    return _ipv4->placed();
}

std::string Balancer::table(uint64_t now_ms) const {
    return _ipv4->table(seconds(now_ms)) + _ipv6->table(seconds(now_ms));
}

} // namespace nearslice
