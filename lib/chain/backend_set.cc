#include "chain/backend_set.hh"

#include "base/error.hh"
#include "net/address.hh"
#include "net/headers.hh"

#include <algorithm>
#include <set>

namespace nearslice {
namespace {

auto find_address(std::vector<Backend> &backends, uint32_t address) {
    return std::find_if(backends.begin(), backends.end(),
                        [&](const Backend &one) { return one.address == address; });
}

} // namespace

BackendSet::BackendSet(Policy policy, const std::vector<Backend> &backends, size_t cores)
    : _policy(policy), _cores(cores) {
    if (backends.empty())
        throw InputError("there is no backend: give at least one BACKEND address");
    std::set<uint32_t> addresses;
    for (const Backend &backend : backends)
        if (!addresses.insert(backend.address).second)
            throw InputError("backend ", format_address(net32(backend.address)),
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
    if (number == Schedule::most_backends) {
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

void BackendSet::set_state(uint32_t address, Backend::State state) {
    const std::lock_guard lock(_changing);
    std::vector<Backend> backends = _schedules.back().backends();
    const auto backend = find_address(backends, address);
    if (backend == backends.end() || backend->state == Backend::removed)
        throw InputError(format_address(net32(address)),
                         " is not a backend: the backends handler lists them");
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
