// A4 on the machine: perf for samples, a class for each zone, and DDIO by root port.
#include "a4/events.hh"
#include "a4/platform.hh"
#include "base/cpu.hh"
#include "base/error.hh"
#include "base/text.hh"
#include "partition/partitioner.hh"

#include <algorithm>
#include <set>

namespace nearslice {
namespace {

bool is_running(unsigned process) {
    const std::string status = first_line(concat("/proc/", process, "/stat")).value_or(") Z");
    return status.substr(status.rfind(')'), 3) != ") Z";
}

/// One workload on the machine.
struct Tenant : A4Member {
    std::map<std::string, RootPort> ports{};
    std::vector<unsigned> processes{}; ///< those that are running
    bool counted = false;
    bool placed = false; ///< whether `processes` are in `zone`
    int zone = -1;
    CounterSum loads{};
    CounterSum inbound{};

    /// Returns whether it is present. One with only cores always is.
    bool refresh() {
        std::vector<unsigned> now = pids;
        const std::string line = pid_file.empty() ? "" : first_line(pid_file).value_or("");
        for (const std::string_view word : split(line, " \t\r"))
            now.push_back(parse_unsigned(word, INT32_MAX).value_or(0));
        now.erase(std::remove_if(now.begin(), now.end(), std::not_fn(is_running)), now.end());
        if (std::exchange(processes, now) != now && cores.empty())
            counted = placed = false;
        return !now.empty() || (pids.empty() && pid_file.empty());
    }

    void open_counters(const std::vector<PerfEvent> &events) {
        loads = {};
        for (const unsigned cpu : cores)
            loads.add({events, static_cast<int>(cpu)});
        for (size_t i = 0; cores.empty() && i < processes.size(); ++i)
            for (const unsigned thread : threads_of_process(processes[i]))
                loads.add({events, -1, static_cast<int>(thread)});
        counted = true;
    }

    /// Devices may share a port, which is counted once.
    void open_inbound_counters() {
        std::set<std::string> opened;
        for (size_t i = 0; i < devices.size(); ++i)
            if (const RootPort port = RootPort::of(devices[i]);
                opened.insert(port.address()).second)
                inbound.add_all(inbound_events(
                    port, iio_units.empty() ? std::nullopt : std::optional(iio_units[i])));
    }
};

class Hardware final : public A4Platform {
public:
    Hardware(A4Config &config, const PartitionerOptions &options,
             std::vector<std::string> &warnings)
        : _partitioner(options) {
        for (const A4Member &member : config.members)
            config.at_line(member.line, [&] {
                _partitioner.check_cpus(member.cores);
                for (const unsigned process : member.pids)
                    _partitioner.check_process(process);
                _tenants.push_back({member});
                for (const std::string &device : member.devices) {
                    const RootPort port = RootPort::of(device);
                    _tenants.back().ports.emplace(port.address(), port);
                }
            });
        for (size_t i = 0; i < _tenants.size(); ++i)
            if (const std::string why = why_ddio_is_fixed(_tenants[i]);
                !why.empty() && config.settings.stage >= A4Stage::dca_off) {
                config.members[i].switchable = _tenants[i].switchable = false;
                warnings.push_back(
                    concat(_tenants[i].name, " will keep DCA whatever happens: ", why));
            }
        const std::vector<WayMask> zones =
            config.policy(_partitioner.cat().capabilities()).allocation().zones;
        for (const WayMask mask : zones)
            config.at_line(config.settings_line,
                           [&] { _partitioner.check(_partitioner.everywhere(mask)); });

        _load_events = load_events();
        _dca.add_all(dca_events());
        _memory.add_all(memory_events());
        for (Tenant &tenant : _tenants) {
            tenant.open_counters(_load_events);
            config.at_line(tenant.line, [&] { tenant.open_inbound_counters(); });
        }
        _classes = _partitioner.claim_new(zones.size());
        _masks.resize(zones.size());
        _cpus.resize(zones.size());
    }

    const CatCapabilities &capabilities() const override {
        return _partitioner.cat().capabilities();
    }

    A4Sample sample() override {
        A4Sample found;
        std::string &failure = found.failure;
        for (Tenant &tenant : _tenants) {
            const bool present = tenant.refresh();
            try {
                if (!tenant.counted) {
                    failure = concat("the processes of ", tenant.name, " have changed");
                    tenant.open_counters(_load_events);
                }
            } catch (const Error &error) {
                failure = error.what();
            }
            const auto [mlc_hits, mlc_misses, llc_hits, llc_misses] = tenant.loads.advance(failure);
            found.workloads.push_back({present, mlc_hits, mlc_misses, llc_hits, llc_misses,
                                       4 * tenant.inbound.advance(failure)[0]});
        }
        const PerfGroup::Counts dca = _dca.advance(failure);
        const PerfGroup::Counts memory = _memory.advance(failure);
        found.dca_hits = dca[0];
        found.dca_misses = dca[1];
        found.memory_bytes = line_bytes * (memory[0] + memory[1]);
        return found;
    }

    /// Masks come first, so that no workload enters a zone that is too wide. What fails is tried
    /// again in each step, and reported once.
    std::vector<std::string> apply(const A4Allocation &allocation) override {
        const std::set<std::string> reported = std::exchange(_errors, {});
        for (size_t zone = 0; zone < _classes.size(); ++zone)
            if (const WayMask mask = allocation.zones[zone];
                _masks[zone] != mask && attempt([&] {
                    _partitioner.set_masks(_classes[zone], _partitioner.everywhere(mask));
                }))
                _masks[zone] = mask;
        std::vector<std::vector<unsigned>> cpus(_classes.size());
        for (size_t i = 0; i < _tenants.size(); ++i) {
            const A4Allocation::Assignment assignment = allocation.workloads[i];
            assign(_tenants[i], assignment);
            for (const unsigned cpu : _tenants[i].cores)
                if (assignment.zone >= 0)
                    cpus[assignment.zone].push_back(cpu);
        }
        for (size_t zone = 0; zone < _classes.size(); ++zone)
            if (_cpus[zone] != cpus[zone] &&
                attempt([&] { _partitioner.set_cpus(_classes[zone], cpus[zone]); }))
                _cpus[zone] = cpus[zone];
        std::vector<std::string> new_errors;
        std::set_difference(_errors.begin(), _errors.end(), reported.begin(), reported.end(),
                            std::back_inserter(new_errors));
        return new_errors;
    }

private:
    std::string why_ddio_is_fixed(const Tenant &tenant) const {
        if (tenant.io != IoKind::storage)
            return "";
        for (const auto &[address, port] : tenant.ports) {
            for (const Tenant &other : _tenants)
                if (&other != &tenant && other.ports.count(address))
                    return concat(other.name, " shares port ", address);
            if (std::string why = port.why_ddio_is_fixed(); !why.empty())
                return why;
            if (!port.ddio())
                return concat("port ", address, " has DDIO off already");
        }
        return "";
    }

    bool attempt(const std::function<void()> &change) {
        try {
            change();
            return true;
        } catch (const Error &error) {
            _errors.insert(error.what());
            return false;
        }
    }

    void assign(Tenant &tenant, A4Allocation::Assignment assignment) {
        if (std::exchange(tenant.zone, assignment.zone) != assignment.zone || !tenant.placed) {
            tenant.placed = true;
            for (const unsigned process : tenant.processes)
                if (tenant.cores.empty() && assignment.zone >= 0)
                    tenant.placed &= attempt(
                        [&] { _partitioner.add_process(_classes[assignment.zone], process); });
        }
        for (const auto &entry : tenant.ports)
            if (tenant.switchable && tenant.io == IoKind::storage &&
                assignment.dca == _switched_off.count(entry.first) &&
                attempt([&] { _partitioner.set_ddio(entry.second, assignment.dca); }) &&
                !_switched_off.erase(entry.first))
                _switched_off.insert(entry.first);
    }

    std::set<std::string> _errors;
    std::set<std::string> _switched_off; ///< ports
    Partitioner _partitioner;
    std::vector<Tenant> _tenants;
    std::vector<PerfEvent> _load_events;
    CounterSum _dca;
    CounterSum _memory;
    std::vector<std::string> _classes; ///< these three by zone
    std::vector<WayMask> _masks;
    std::vector<std::vector<unsigned>> _cpus;
};

} // namespace

std::unique_ptr<A4Platform> open_hardware(A4Config &config, const PartitionerOptions &options,
                                          std::vector<std::string> &warnings) {
    return std::make_unique<Hardware>(config, options, warnings);
}

} // namespace nearslice
