#include "a4/events.hh"

#include "base/cpu.hh"
#include "base/error.hh"
#include "base/text.hh"

namespace nearslice {
namespace {

enum class Generation { skylake, ice_lake, sapphire_rapids, granite_rapids };

Generation generation() {
    const std::string name = Pmu(sysfs_root(), "cpu").attribute("caps/pmu_name").value_or("");
    if (const auto index =
            find_name(name, {"skylake", "icelake", "sapphire_rapids", "granite_rapids"}))
        return static_cast<Generation>(*index);
    throw Error("the kernel shows no counters of an Intel server from Skylake-SP on: use one on "
                "bare metal, or --simulate");
}

/// Calls `take` with each unit and the CPU for each of its sockets. Units may have gaps.
template <typename Take>
SocketEvents on_units(const char *family, Take take) {
    constexpr unsigned max_units = 128;
    SocketEvents events;
    for (unsigned unit = 0; unit < max_units; ++unit) {
        const Pmu pmu(sysfs_root(), concat(family, unit));
        const std::vector<unsigned> cpus = parse_cpu_list(pmu.attribute("cpumask").value_or(""));
        for (unsigned socket = 0; socket < cpus.size(); ++socket)
            if (std::vector<PerfEvent> group = take(pmu, socket); !group.empty())
                events.emplace_back(std::move(group), cpus[socket]);
    }
    if (events.empty())
        throw Error("the kernel shows no fitting ", family,
                    "N counters: load its intel_uncore module");
    return events;
}

} // namespace

std::vector<PerfEvent> load_events() {
    generation();
    const auto loads = [pmu = Pmu(sysfs_root(), "cpu")](uint64_t umask) {
        return pmu.encode({{"event", 0xd1}, {"umask", umask}});
    };
    return {loads(0x02), loads(0x10), loads(0x04), loads(0x20)};
}

SocketEvents dca_events() {
    const bool filtered = generation() == Generation::skylake;
    return on_units("uncore_cha_", [&](const Pmu &pmu, unsigned) {
        const auto writes = [&](uint64_t umask) {
            constexpr uint64_t invalid_to_modified = 0x248;
            Pmu::Terms terms = {{"event", 0x35}, {"umask", umask}};
            if (filtered)
                terms.insert(terms.end(), {{"filter_opc0", invalid_to_modified},
                                           {"filter_rem", 1},
                                           {"filter_loc", 1},
                                           {"filter_nm", 1},
                                           {"filter_not_nm", 1}});
            return pmu.encode(terms);
        };
        return std::vector{writes(filtered ? 0x14 : 0xcc43fd04),
                           writes(filtered ? 0x24 : 0xcc43fe04)};
    });
}

SocketEvents memory_events() {
    constexpr std::array<std::array<uint64_t, 3>, 4> by_generation = {
        {{0x04, 0x03, 0x0c}, {0x04, 0x0f, 0x30}, {0x05, 0xcf, 0xf0}, {0x05, 0xcf, 0xf0}}};
    const std::array<uint64_t, 3> code = by_generation[static_cast<size_t>(generation())];
    // Granite Rapids has an event for each half of a channel.
    const unsigned halves = generation() == Generation::granite_rapids ? 2 : 1;
    SocketEvents events;
    for (unsigned half = 0; half < halves; ++half) {
        const SocketEvents own = on_units("uncore_imc_", [&](const Pmu &pmu, unsigned) {
            return std::vector{pmu.encode({{"event", code[0] + half}, {"umask", code[1]}}),
                               pmu.encode({{"event", code[0] + half}, {"umask", code[2]}})};
        });
        events.insert(events.end(), own.begin(), own.end());
    }
    return events;
}

SocketEvents inbound_events(const RootPort &port, std::optional<unsigned> iio_unit) {
    constexpr std::array<unsigned, 4> first_device = {0, 2, 1, 2};
    const unsigned part = port.device_number() - first_device[static_cast<size_t>(generation())];
    if (part >= 8)
        throw Error("port ", port.address(), " is not one of the processor's own PCIe ports");
    const auto writes = [&](const Pmu &pmu) {
        return std::vector{pmu.encode(
            {{"event", 0x83}, {"umask", 0x01}, {"ch_mask", 1U << part}, {"fc_mask", 7}})};
    };
    if (iio_unit) {
        const Pmu pmu(sysfs_root(), concat("uncore_iio_", *iio_unit));
        if (!pmu.exists())
            throw InputError("the kernel shows no IIO unit ", *iio_unit, ": correct iio_units");
        return {{writes(pmu), port.local_cpu()}};
    }
    bool has_buses = false;
    on_units("uncore_iio_", [&](const Pmu &pmu, unsigned socket) {
        has_buses |= pmu.attribute(concat("die", socket)).has_value();
        return writes(pmu);
    });
    if (!has_buses)
        throw InputError("this kernel does not say which IIO unit serves bus ", port.root_bus(),
                         ": give the workload iio_units, with the number of the stack under which "
                         "Intel's pcm-iio lists each device");
    return on_units("uncore_iio_", [&](const Pmu &pmu, unsigned socket) {
        return pmu.attribute(concat("die", socket)) == port.root_bus() ? writes(pmu)
                                                                       : std::vector<PerfEvent>();
    });
}

void CounterSum::add_all(const SocketEvents &events) {
    for (const auto &[event, cpu] : events)
        add({event, static_cast<int>(cpu)});
}

PerfGroup::Counts CounterSum::advance(std::string &failure) {
    PerfGroup::Counts sum{};
    for (PerfGroup &group : _groups)
        try {
            const PerfGroup::Counts counts = group.advance();
            for (size_t i = 0; i < sum.size(); ++i)
                sum[i] += counts[i];
        } catch (const Error &error) {
            failure = error.what();
        }
    return sum;
}

} // namespace nearslice
