#include "base/perf.hh"

#include "base/error.hh"
#include "base/text.hh"

#include <cstring>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

namespace nearslice {
namespace {

/// Spreads `value` over the bits that a format such as "config:8-15,32-57" lists.
void encode_term(PerfEvent &event, const std::string &format, uint64_t value) {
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
        throw Error("the PMU field ", quote(format), " is too narrow for the event");
}

} // namespace

Pmu::Pmu(const std::string &sysfs, const std::string &name)
    : _folder(concat(sysfs, "/bus/event_source/devices/", name, '/')) {}

PerfEvent Pmu::encode(const Terms &terms) const {
    PerfEvent event{static_cast<uint32_t>(leading_number(_folder + "type", UINT32_MAX)), {}};
    for (const auto &[term, value] : terms) {
        const std::optional<std::string> format = attribute(concat("format/", term));
        if (!format)
            throw Error("the PMU has no field '", term, "'");
        encode_term(event, *format, value);
    }
    return event;
}

PerfGroup::PerfGroup(const std::vector<PerfEvent> &events, int cpu, int thread) {
    for (const PerfEvent &event : events) {
        perf_event_attr attributes{};
        attributes.size = sizeof attributes;
        attributes.type = event.type;
        attributes.config = event.config[0];
        attributes.config1 = event.config[1];
        attributes.config2 = event.config[2];
        attributes.inherit = cpu < 0;
        attributes.disabled = _files.empty(); // until the group is whole
        attributes.read_format =
            PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        const int leader = _files.empty() ? -1 : _files[0];
        if (_files.emplace_back(syscall(SYS_perf_event_open, &attributes, thread, cpu, leader,
                                        PERF_FLAG_FD_CLOEXEC)) < 0)
            throw Error("perf refused the counters (", std::strerror(errno),
                        "): they need root, or kernel.perf_event_paranoid at 0");
    }
    ioctl(_files[0], PERF_EVENT_IOC_ENABLE, 0);
}

PerfGroup::Counts PerfGroup::advance() {
    Reading now{};
    if (read(_files[0], &now, sizeof now) <= 0)
        throw Error("a counter could not be read: ", std::strerror(errno));
    const Reading before = std::exchange(_last, now);
    const uint64_t enabled = now.enabled - before.enabled;
    const uint64_t running = now.running - before.running;
    if (enabled > 0 && running == 0)
        throw Error("a counter did not run: stop other users of the PMU");
    Counts counts{};
    for (size_t i = 0; running > 0 && i < counts.size(); ++i)
        counts[i] = static_cast<__uint128_t>(now.counts[i] - before.counts[i]) * enabled / running;
    return counts;
}

} // namespace nearslice
