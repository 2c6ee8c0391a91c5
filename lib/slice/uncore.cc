#include "slice/uncore.hh"

#include "base/cpu.hh"
#include "base/error.hh"
#include "base/text.hh"
#include "base/topology.hh"

#include <cstring>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <x86intrin.h>

namespace nearslice {
namespace {

using Terms = std::vector<std::pair<const char *, uint64_t>>;

/// Spreads `value` over the bits that a format such as "config:8-15,32-57" lists.
void encode_term(UncoreEvent &event, const std::string &format, uint64_t value) {
    const std::vector<std::string_view> parts = split(format, ":,");
    const size_t word = parts.at(0) == "config" ? 0 : parts[0] == "config1" ? 1 : 2;
    for (size_t i = 1; i < parts.size(); ++i) {
        const std::vector<std::string_view> ends = split(parts[i], "-");
        const std::optional<uint32_t> first = parse_unsigned(ends.at(0), 63);
        const std::optional<uint32_t> last = parse_unsigned(ends.back(), 63);
        if (!first || !last)
            throw Error("the PMU format ", quote(format), " is not understood");
        for (unsigned bit = *first; bit <= *last; ++bit, value >>= 1)
            event.config[word] |= (value & 1) << bit;
    }
    if (value)
        throw Error("the PMU field ", quote(format), " is too narrow for the lookup event");
}

class Pmu {
public:
    explicit Pmu(std::string folder) : _folder(std::move(folder)) {}

    bool exists() const { return first_line(_folder + "/type").has_value(); }
    bool has(const char *term) const { return format(term).has_value(); }

    UncoreEvent encode(const Terms &terms) const {
        const std::string type = first_line(_folder + "/type").value_or("");
        UncoreEvent event{parse_unsigned(type, UINT32_MAX).value_or(UINT32_MAX), {}};
        for (const auto &[term, value] : terms) {
            if (!has(term))
                throw Error("the PMU has no field '", term, "'");
            encode_term(event, *format(term), value);
        }
        return event;
    }

private:
    std::optional<std::string> format(const char *term) const {
        return first_line(concat(_folder, "/format/", term));
    }

    std::string _folder;
};

/// LLC_LOOKUP. Where the PMU has a filter on line state, the event counts nothing without it.
Terms intel_lookups(const std::string &family, const Pmu &pmu) {
    const bool filtered = pmu.has("filter_state");
    if (family == "uncore_cbox_")
        return filtered ? Terms{{"event", 0x34}, {"umask", 0x11}, {"filter_state", 0x3f}}
                        : Terms{{"event", 0x34}, {"umask", 0x8f}};
    return filtered ? Terms{{"event", 0x34}, {"umask", 0x03}, {"filter_state", 0xf1}}
                    : Terms{{"event", 0x34}, {"umask", 0x1bc1ff}};
}

class PerfCounters : public SliceCounters {
public:
    PerfCounters() = default;
    PerfCounters(const PerfCounters &) = delete;
    PerfCounters &operator=(const PerfCounters &) = delete;

    ~PerfCounters() override {
        for (const int file : _files)
            close(file);
    }

    void open(const UncoreEvent &event, unsigned cpu) {
        perf_event_attr attributes{};
        attributes.size = sizeof attributes;
        attributes.type = event.type;
        attributes.config = event.config[0];
        attributes.config1 = event.config[1];
        attributes.config2 = event.config[2];
        const long file =
            syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
        if (file < 0)
            throw Error("perf refused the counters (", std::strerror(errno),
                        "): they need root, or kernel.perf_event_paranoid at 0");
        _files.push_back(static_cast<int>(file));
    }

    unsigned slices() const override { return static_cast<unsigned>(_files.size()); }

    std::vector<uint64_t> lookups(const char *line, unsigned touches) override {
        const std::vector<uint64_t> before = read_all();
        for (unsigned i = 0; i < touches; ++i) {
            _mm_clflush(line);
            _mm_mfence();
            static_cast<void>(*static_cast<const volatile char *>(line));
            _mm_lfence();
        }
        std::vector<uint64_t> moved = read_all();
        for (size_t slice = 0; slice < moved.size(); ++slice)
            moved[slice] -= before[slice];
        return moved;
    }

private:
    std::vector<uint64_t> read_all() const {
        std::vector<uint64_t> counts(_files.size());
        for (size_t slice = 0; slice < counts.size(); ++slice)
            if (read(_files[slice], &counts[slice], sizeof(uint64_t)) != sizeof(uint64_t))
                throw Error("a counter could not be read: ", std::strerror(errno));
        return counts;
    }

    std::vector<int> _files;
};

} // namespace

std::vector<UncoreEvent> find_uncore_events(const std::string &sysfs) {
    const std::string devices = sysfs + "/bus/event_source/devices/";
    std::vector<UncoreEvent> events;
    for (const std::string family : {"uncore_cha_", "uncore_cbox_"})
        for (unsigned slice = 0; Pmu(concat(devices, family, slice)).exists(); ++slice) {
            const Pmu pmu(concat(devices, family, slice));
            events.push_back(pmu.encode(intel_lookups(family, pmu)));
        }

    // Without a thread mask, Linux ignores sliceid and counts all slices.
    constexpr unsigned amd_slices = 8;
    if (const Pmu amd(devices + "amd_l3"); amd.has("sliceid"))
        for (unsigned slice = 0; slice < amd_slices; ++slice)
            events.push_back(amd.encode({{"event", 0x04},
                                         {"umask", 0xff},
                                         {"sliceid", slice},
                                         {"enallslices", 0},
                                         {"enallcores", 1},
                                         {"threadmask", 3}}));
    if (events.size() < 2)
        throw Error("the kernel shows no counter for each slice");
    if (events.size() > lines_per_page)
        throw Error("there are ", events.size(), " slices, and a map holds ", lines_per_page);
    return events;
}

std::unique_ptr<SliceCounters> open_uncore(const std::vector<UncoreEvent> &events, unsigned cpu) {
    auto counters = std::make_unique<PerfCounters>();
    for (const UncoreEvent &event : events)
        counters->open(event, cpu);
    return counters;
}

} // namespace nearslice
