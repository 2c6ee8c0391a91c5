#include "base/perf.hh"

#include "base/error.hh"
#include "base/text.hh"
#include "base/topology.hh"

#include <cstring>
#include <linux/perf_event.h>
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

bool Pmu::has(const char *term) const {
    return attribute(concat("format/", term)).has_value();
}

std::optional<std::string> Pmu::attribute(const std::string &name) const {
    return first_line(_folder + name);
}

PerfEvent Pmu::encode(const Terms &terms) const {
    PerfEvent event{parse_unsigned(attribute("type").value_or(""), UINT32_MAX).value_or(UINT32_MAX),
                    {}};
    for (const auto &[term, value] : terms) {
        const std::optional<std::string> format = attribute(concat("format/", term));
        if (!format)
            throw Error("the PMU has no field '", term, "'");
        encode_term(event, *format, value);
    }
    return event;
}

PerfCounter::PerfCounter(const PerfEvent &event, int cpu, int thread) {
    perf_event_attr attributes{};
    attributes.size = sizeof attributes;
    attributes.type = event.type;
    attributes.config = event.config[0];
    attributes.config1 = event.config[1];
    attributes.config2 = event.config[2];
    attributes.inherit = cpu < 0;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    _file = Descriptor(static_cast<int>(
        syscall(SYS_perf_event_open, &attributes, thread, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
    if (_file < 0)
        throw Error("perf refused the counters (", std::strerror(errno),
                    "): they need root, or kernel.perf_event_paranoid at 0");
}

uint64_t PerfCounter::advance() {
    std::array<uint64_t, 3> now{};
    if (read(_file, now.data(), sizeof now) != sizeof now)
        throw Error("a counter could not be read: ", std::strerror(errno));
    const std::array<uint64_t, 3> before = std::exchange(_last, now);
    const uint64_t enabled = now[1] - before[1];
    const uint64_t running = now[2] - before[2];
    if (enabled > 0 && running == 0)
        throw Error("a counter did not run: stop other users of the PMU");
    return running ? static_cast<__uint128_t>(now[0] - before[0]) * enabled / running : 0;
}

} // namespace nearslice
