#include "balancer/backends.hh"

#include "base/error.hh"
#include "base/text.hh"

#include <algorithm>
#include <numeric>
#include <set>

namespace nearslice {

namespace {

using Numbers = std::vector<uint16_t>;

/// A backend of weight w has its turns at 1/2w, 3/2w and so on of the way round.
Numbers weighted_cycle(const std::vector<Backend> &backends, const Numbers &active) {
    unsigned divisor = 0;
    for (const uint16_t number : active)
        divisor = std::gcd(divisor, backends[number].weight);
    std::vector<std::pair<double, uint16_t>> turns;
    for (const uint16_t number : active)
        for (unsigned turn = 0, weight = backends[number].weight / std::max(divisor, 1U);
             turn < weight; ++turn)
            turns.emplace_back((turn + 0.5) / weight, number);
    std::stable_sort(turns.begin(), turns.end(),
                     [](const auto &a, const auto &b) { return a.first < b.first; });
    Numbers cycle;
    for (const auto &turn : turns)
        cycle.push_back(turn.second);
    return cycle;
}

/// Returns the 32 bits by which Maglev knows a backend.
uint32_t name_of(IpAddress address) {
    return address.is_ipv6() ? Ipv6FlowKey::digest(address.ipv6(), fixed_hasher)
                             : net32(address.ipv4());
}

/// In its turns, each backend claims the next free entry in an order that its address decides.
Numbers maglev_table(const std::vector<Backend> &backends, Numbers active) {
    constexpr uint32_t size = 65537; // a prime, so that any stride visits every entry
    constexpr uint16_t unclaimed = UINT16_MAX;
    std::sort(active.begin(), active.end(), [&](uint16_t a, uint16_t b) {
        return std::pair(name_of(backends[a].address), backends[a].address) <
               std::pair(name_of(backends[b].address), backends[b].address);
    });
    std::vector<uint32_t> next(backends.size());
    std::vector<uint32_t> stride(backends.size());
    for (const uint16_t number : active) {
        next[number] = fixed_hasher(name_of(backends[number].address), 1) % size;
        stride[number] = fixed_hasher(name_of(backends[number].address), 2) % (size - 1) + 1;
    }

    const Numbers turns = weighted_cycle(backends, active);
    Numbers table(size, unclaimed);
    for (size_t claimed = 0; claimed < size; ++claimed) {
        const uint16_t number = turns[claimed % turns.size()];
        while (table[next[number]] != unclaimed)
            next[number] = (next[number] + stride[number]) % size;
        table[next[number]] = number;
    }
    return table;
}

auto find_address(std::vector<Backend> &backends, IpAddress address) {
    return std::find_if(backends.begin(), backends.end(),
                        [&](const Backend &one) { return one.address == address; });
}

} // namespace

Policy parse_policy(std::string_view text) {
    if (const auto index = find_name(text, {"round-robin", "weighted", "maglev"}, "-_ \t\""))
        return static_cast<Policy>(*index);
    throw InputError("unknown policy ", quote(text), ": use round-robin, weighted or maglev");
}

Backend Backend::parse(std::string_view text) {
    const std::vector<std::string_view> words = split(text, " \t\r\n\"");
    const IpAddress address = words.empty() ? 0 : IpAddress::parse(words[0]).value_or(0);
    const uint32_t weight =
        words.size() == 2 ? parse_unsigned(words[1], max_weight).value_or(0) : words.size() == 1;
    if (address.is_unspecified() || !weight)
        throw InputError(quote(text),
                         " is not a backend: give an IP address, and perhaps a weight from 1 to ",
                         max_weight);
    return {address, static_cast<uint16_t>(weight)};
}

Schedule::Schedule(Policy policy, std::vector<Backend> backends, uint64_t version)
    : _policy(policy), _backends(std::move(backends)), _version(version) {
    for (const Backend &backend : _backends)
        _ipv4_addresses.push_back(net32(backend.address.ipv4()));
    if (_backends.size() > max_backends)
        throw InputError("there are too many backends: the most is ", max_backends,
                         ", with removed ones that still have flows");
    Numbers active;
    for (size_t number = 0; number < _backends.size(); ++number) {
        if (policy == Policy::round_robin && _backends[number].weight != 1)
            throw InputError("round robin takes no weights: give POLICY weighted or maglev");
        if (_backends[number].state == Backend::active)
            active.push_back(number);
    }
    if (!active.empty())
        _cycle = policy == Policy::maglev ? maglev_table(_backends, active)
                                          : weighted_cycle(_backends, active);
}

BackendSet::BackendSet(Policy policy, const std::vector<Backend> &backends, size_t cores)
    : _policy(policy), _cores(cores) {
    std::set<IpAddress> addresses;
    for (const Backend &backend : backends)
        if (!addresses.insert(backend.address).second)
            throw InputError("backend ", backend.address.text(),
                             " is given twice: give it once, with a weight");
    _current = &_schedules.emplace_back(policy, backends, 0);
}

uint64_t BackendSet::oldest_version_in_use() const {
    uint64_t oldest = UINT64_MAX;
    for (const Core &core : _cores)
        oldest = std::min(oldest, core.version.load(std::memory_order_acquire));
    return oldest;
}

void BackendSet::publish(std::vector<Backend> backends) {
    _current =
        &_schedules.emplace_back(_policy, std::move(backends), _schedules.back().version() + 1);
    for (const uint64_t oldest = oldest_version_in_use(); _schedules.front().version() < oldest;)
        _schedules.pop_front();
}

void BackendSet::add(Backend backend) {
    const std::lock_guard lock(_changing);
    std::vector<Backend> backends = _schedules.back().backends();
    size_t number = find_address(backends, backend.address) - backends.begin();
    if (number == Schedule::max_backends) {
        // Take a number that no flow has, and that no core can still give to one.
        const uint64_t oldest = oldest_version_in_use();
        const auto is_free = [&](size_t candidate) {
            return std::all_of(_schedules.begin(), _schedules.end(),
                               [&](const Schedule &one) {
                                   return one.version() < oldest ||
                                          candidate >= one.backends().size() ||
                                          one.backends()[candidate].state == Backend::removed;
                               }) &&
                   report_on(candidate).flows == 0;
        };
        for (number = 0; number < backends.size() && !is_free(number);)
            ++number;
    }
    backends.resize(std::max(backends.size(), number + 1));
    backends[number] = backend;
    publish(std::move(backends));
}

void BackendSet::set_state(IpAddress address, Backend::State state) {
    const std::lock_guard lock(_changing);
    std::vector<Backend> backends = _schedules.back().backends();
    const auto backend = find_address(backends, address);
    if (backend == backends.end() || backend->state == Backend::removed)
        throw InputError(address.text(), " is not a backend: the backends handler lists them");
    backend->state = state;
    publish(std::move(backends));
}

BackendReport BackendSet::report_on(size_t number) const {
    BackendReport report{_schedules.back().backends()[number]};
    for (const Core &core : _cores) {
        const uint64_t closed = core.closed[number]; // first, so that it never exceeds the other
        std::atomic_thread_fence(std::memory_order_acquire);
        report.opened += core.opened[number];
        report.flows += core.opened[number] - closed;
    }
    return report;
}

std::vector<BackendReport> BackendSet::report() const {
    const std::lock_guard lock(_changing);
    std::vector<BackendReport> reports;
    for (size_t number = 0; number < _schedules.back().backends().size(); ++number)
        reports.push_back(report_on(number));
    return reports;
}

} // namespace nearslice
