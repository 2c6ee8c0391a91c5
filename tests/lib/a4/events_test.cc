// The events that A4 opens on each generation of Xeon, against a fake sysfs. The expected codes and
// device numbers are those of Intel's PCM.
#include "a4/events.hh"
#include "fake_sysfs.hh"

#include <set>

namespace nearslice {
namespace {

/// A server with two sockets, and two IIO units and a memory controller in each.
struct FakeXeon : FakeSysfs {
    explicit FakeXeon(const char *generation) {
        setenv("NEARSLICE_SYSFS", root.c_str(), 1);
        write("bus/event_source/devices/cpu/caps/pmu_name", generation);
        unsigned type = 20;
        for (const char *name : {"uncore_iio_0", "uncore_iio_1", "uncore_imc_0"}) {
            add_pmu(name, type++,
                    {{"event", "config:0-7"},
                     {"umask", "config:8-15"},
                     {"ch_mask", "config1:0-11"},
                     {"fc_mask", "config2:0-2"}});
            write(concat("bus/event_source/devices/", name, "/cpumask"), "0,32");
        }
    }
    ~FakeXeon() { unsetenv("NEARSLICE_SYSFS"); }

    /// Returns the port above the device at the end of a path under `port`.
    RootPort add_device(const std::string &port, const std::string &device) const {
        write(concat("devices/", port, "/class"), "0x060400");
        write(concat("devices/", port, "/local_cpulist"), "32-63");
        write(concat("devices/", port, '/', device, "/class"), "0x010802");
        std::filesystem::create_directories(root + "/bus/pci/devices");
        std::filesystem::create_symlink(concat(root, "/devices/", port, '/', device),
                                        concat(root, "/bus/pci/devices/", device));
        return RootPort::of(device);
    }
};

/// Returns the PMU's type, the mask of parts and the CPU of the only event.
std::array<uint64_t, 3> only_event(const SocketEvents &events) {
    EXPECT_EQ(events.size(), 1U);
    const PerfEvent &event = events.at(0).first.at(0);
    return {event.type, event.config[1], events[0].second};
}

TEST(A4Events, FromSapphireRapidsOnTheUserNamesTheIioUnit) {
    for (const auto &[generation, parts] :
         {std::pair{"sapphire_rapids", 4U}, {"granite_rapids", 2U}}) {
        const FakeXeon xeon(generation);
        const RootPort port = xeon.add_device("pci0000:97/0000:97:03.0", "0000:98:00.0");
        EXPECT_TRUE(
            mentions(error_of([&] { inbound_events(port, {}); }), "give the workload iio_units"));
        EXPECT_TRUE(mentions(error_of([&] { inbound_events(port, 7); }), "no IIO unit 7"));
        EXPECT_EQ(only_event(inbound_events(port, 1)), (std::array<uint64_t, 3>{21, parts, 32}));
    }
}

TEST(A4Events, GraniteRapidsCountsBothHalvesOfAChannel) {
    const FakeXeon xeon("granite_rapids");
    std::multiset<uint64_t> codes;
    for (const auto &[group, cpu] : memory_events())
        if (cpu == 0)
            codes.insert({group.at(0).config[0], group.at(1).config[0]});
    EXPECT_EQ(codes, (std::multiset<uint64_t>{0xcf05, 0xf005, 0xcf06, 0xf006}));
}

TEST(A4Events, ADriveBehindVmdIsCountedOnItsOwnPort) {
    const FakeXeon xeon("skylake");
    xeon.write("bus/event_source/devices/uncore_iio_1/die1", "0000:d7");
    xeon.write("devices/pci0000:d7/0000:d7:05.5/class", "0x010400");
    const RootPort port =
        xeon.add_device("pci0000:d7/0000:d7:05.5/pci10000:00/10000:00:02.0", "10000:01:00.0");
    EXPECT_EQ(only_event(inbound_events(port, {})), (std::array<uint64_t, 3>{21, 4, 32}));
}

} // namespace
} // namespace nearslice
