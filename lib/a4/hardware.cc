// A4 on the machine: perf for samples, a class for each zone, and DDIO by root port.
#include "a4/events.hh"
#include "a4/platform.hh"
#include "base/cpu.hh"
#include "base/error.hh"
#include "base/text.hh"
#include "base/topology.hh"
#include "partition/partitioner.hh"

#include <algorithm>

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
    bool placed = false; ///< whether `processes` are in `place`
    A4Allocation::Place place{};
    CounterSum loads{};
    CounterSum inbound{};

    /// Returns whether it is present. One with only cores always is.
    bool look() {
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
};

class Hardware : public A4Platform {
public:
    Hardware(A4Config &config, const PartitionerOptions &options,
             std::vector<std::string> &warnings)
        : _partitioner(options) {
        for (const A4Member &member : config.members)
            config.at_line(member.line, [&] {
                _partitioner.check_cpus(member.cores);
                _tenants.push_back({member});
                for (const std::string &device : member.devices) {
                    const RootPort port = RootPort::of(device);
                    _tenants.back().ports.emplace(port.address(), port);
                }
            });
        for (size_t i = 0; i < _tenants.size(); ++i)
            if (const std::string why = obstacle(_tenants[i]);
                !why.empty() && config.settings.stage >= A4Stage::dca_off) {
                config.members[i].switchable = false;
                warnings.push_back(
                    concat(_tenants[i].name, " will keep DCA whatever happens: ", why));
            }
        const std::vector<WayMask> zones = config.policy(facts()).allocation().zones;
        for (const WayMask mask : zones)
            config.at_line(config.settings_line,
                           [&] { _partitioner.check(_partitioner.everywhere(mask)); });

        _load_events = load_events();
        _dca = CounterSum(dca_events());
        _memory = CounterSum(memory_events());
        for (Tenant &tenant : _tenants) {
            tenant.open_counters(_load_events);
            for (const auto &[address, port] : tenant.ports)
                for (const auto &[event, cpu] : inbound_events(port))
                    tenant.inbound.add({event, static_cast<int>(cpu)});
        }
        _classes = _partitioner.claim_new(zones.size());
        _masks.resize(zones.size());
        _cpus.resize(zones.size());
    }

    const CatFacts &facts() const override { return _partitioner.cat().facts(); }

    A4Sample sample() override {
        A4Sample found;
        std::string &failure = found.failure;
        for (Tenant &tenant : _tenants) {
            const bool present = tenant.look();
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

    /// Masks come first, so that no workload ever enters a zone that is too wide.
    std::vector<std::string> apply(const A4Allocation &allocation) override {
        for (size_t zone = 0; zone < _classes.size(); ++zone)
            if (std::exchange(_masks[zone], allocation.zones[zone]) != allocation.zones[zone])
                _partitioner.set_masks(_classes[zone], _partitioner.everywhere(_masks[zone]));
        std::vector<std::vector<unsigned>> cpus(_classes.size());
        std::vector<std::string> warnings;
        for (size_t i = 0; i < _tenants.size(); ++i) {
            Tenant &tenant = _tenants[i];
            const A4Allocation::Place place = allocation.workloads[i];
            if (place.zone >= 0)
                cpus[place.zone].insert(cpus[place.zone].end(), tenant.cores.begin(),
                                        tenant.cores.end());
            try {
                settle(tenant, place);
            } catch (const Error &error) {
                warnings.push_back(concat(tenant.name, ": ", error.what()));
            }
        }
        for (size_t zone = 0; zone < _classes.size(); ++zone)
            if (std::exchange(_cpus[zone], cpus[zone]) != cpus[zone])
                _partitioner.set_cpus(_classes[zone], cpus[zone]);
        return warnings;
    }

private:
    std::string obstacle(const Tenant &tenant) const {
        if (tenant.io != IoKind::storage)
            return "";
        for (const auto &[address, port] : tenant.ports) {
            for (const Tenant &other : _tenants)
                if (&other != &tenant && other.ports.count(address))
                    return concat(other.name, " shares port ", address);
            if (std::string why = port.obstacle(); !why.empty())
                return why;
            if (!port.ddio())
                return concat("port ", address, " has DDIO off already");
        }
        return "";
    }

    void settle(Tenant &tenant, A4Allocation::Place place) {
        const A4Allocation::Place before = std::exchange(tenant.place, place);
        const bool moves = !std::exchange(tenant.placed, true) || before.zone != place.zone;
        if (before.dca != place.dca)
            for (const auto &[address, port] : tenant.ports)
                _partitioner.set_ddio(port, place.dca);
        if (moves && tenant.cores.empty() && place.zone >= 0)
            for (const unsigned process : tenant.processes)
                _partitioner.add_process(_classes[place.zone], process);
    }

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
