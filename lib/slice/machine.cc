#include "slice/machine.hh"

#include "base/clock.hh"
#include "base/cpu.hh"
#include "base/error.hh"
#include "base/statistics.hh"
#include "base/text.hh"
#include "base/topology.hh"
#include "slice/chase.hh"
#include "slice/uncore.hh"

#include <cpuid.h>
#include <fcntl.h>
#include <numeric>
#include <unistd.h>

namespace nearslice {
namespace {

struct Cpuid {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;

    explicit Cpuid(unsigned leaf) { __get_cpuid(leaf, &eax, &ebx, &ecx, &edx); }
};

/// FNV-1a. A profile may be shared, and must not give the machine's own id away.
uint32_t digest(const std::string &text) {
    uint32_t hash = 0x811c9dc5;
    for (const unsigned char byte : text)
        hash = (hash ^ byte) * 0x01000193;
    return hash;
}

class RealMachine : public Machine {
public:
    std::string identity() const override {
        const std::string installation = first_line("/etc/machine-id").value_or("");
        return concat("cpuid-", format_hex(Cpuid(1).eax).substr(2), "-cpus-",
                      sysconf(_SC_NPROCESSORS_CONF), "-llc-", llc_bytes() >> 10, "k-",
                      format_hex(digest(installation)).substr(2));
    }

    bool is_guest() const override { return Cpuid(1).ecx >> 31; }

    unsigned core_of(unsigned cpu) const override {
        return is_guest() ? cpu : Topology().core_of(cpu); // a guest's topology is made up
    }

    void run_on(unsigned cpu, const std::function<void()> &work) override {
        const ScopedPin pin(cpu);
        work();
        _evictor.reset(); // the next CPU needs one in its own node's memory
    }

    OffsetProfile time_offsets(int rounds) override {
        const Pages pages(llc_resident_bytes());
        Random random(1);
        std::vector<Chase> chases;
        for (size_t line = 0; line < lines_per_page; ++line)
            chases.emplace_back(same_line_of_each_page(pages.region(), line), random);

        std::vector<std::vector<double>> laps(lines_per_page);
        std::vector<size_t> order(lines_per_page);
        std::iota(order.begin(), order.end(), 0);
        for (int round = 0; round < rounds; ++round) {
            random.shuffle(order);
            for (const size_t line : order)
                laps[line].push_back(chases[line].settled_lap());
        }

        OffsetProfile profile;
        for (const std::vector<double> &samples : laps)
            profile.push_back(quantile(samples, 0.25)); // disturbances only ever add time
        return profile;
    }

    std::vector<double> time_loads(Region chunk, const std::vector<uint32_t> &order) override {
        if (!_evictor)
            _evictor.emplace();
        std::vector<double> cycles(order.size());
        _evictor->evict();
        for (size_t i = 0; i < order.size(); ++i) {
            const volatile char *line = chunk.base + order[i] * line_bytes;
            const uint64_t start = fenced_cycles();
            static_cast<void>(*line);
            cycles[i] = static_cast<double>(fenced_cycles() - start);
        }
        return cycles;
    }

    Verification verify(SliceMap &map, unsigned cpu) override { return verify_by_chase(map, cpu); }

    std::vector<uint64_t> frames(Region region) const override {
        return read_frames("/proc/self/pagemap", region);
    }

    std::unique_ptr<SliceCounters> open_counters() override {
        return open_uncore(find_uncore_events(), sched_getcpu());
    }

private:
    std::optional<Evictor> _evictor;
};

} // namespace

Machine &Machine::real() {
    static RealMachine machine;
    return machine;
}

size_t llc_resident_bytes() {
    return round_up(std::max(2 * l2_bytes(), std::min(8 * l2_bytes(), llc_bytes() / 2)),
                    page_bytes);
}

std::vector<uint64_t> read_frames(const std::string &pagemap, Region region) {
    constexpr uint64_t present = uint64_t{1} << 63;
    constexpr uint64_t frame_number = (uint64_t{1} << 55) - 1;
    std::vector<uint64_t> frames(region.bytes / page_bytes);
    const size_t bytes = frames.size() * sizeof(uint64_t);
    const int file = open(pagemap.c_str(), O_RDONLY | O_CLOEXEC);
    const ssize_t got =
        pread(file, frames.data(), bytes,
              reinterpret_cast<uintptr_t>(region.base) / page_bytes * sizeof(uint64_t));
    close(file);
    for (uint64_t &frame : frames) {
        if (got != static_cast<ssize_t>(bytes) || !(frame & present) || !(frame & frame_number))
            throw Error("the kernel hides physical addresses from all but root");
        frame = (frame & frame_number) * page_bytes;
    }
    return frames;
}

} // namespace nearslice
