#include "slice/machine.hh"

#include "base/clock.hh"
#include "base/cpu.hh"
#include "base/error.hh"
#include "base/statistics.hh"
#include "base/text.hh"
#include "slice/chase.hh"

#include <array>
#include <cpuid.h>
#include <fcntl.h>
#include <numeric>
#include <unistd.h>

namespace nearslice {

namespace {

/// One random line from each page, and one for each slice that the page has.
struct Sample {
    Lines ordinary;
    std::vector<Lines> by_slice;
};

Sample draw(const SliceMap &map, unsigned cpu, Region region, Random &random) {
    Sample sample{{}, std::vector<Lines>(SliceMap::unknown + 1)};
    for (char *page = region.base; page < region.base + region.bytes; page += page_bytes) {
        // Line 0 is left out of both: page-aligned structures crowd its sets, whatever its slice.
        Lines lines;
        for (size_t offset = line_bytes; offset < page_bytes; offset += line_bytes)
            lines.push_back(page + offset);
        sample.ordinary.push_back(lines[random.below(lines.size())]);
        random.shuffle(lines);
        for (char *line : lines)
            if (Lines &drawn = sample.by_slice[map.slice_of(cpu, line)];
                drawn.empty() || drawn.back() < page)
                drawn.push_back(line);
    }
    sample.by_slice.resize(map.slices());
    return sample;
}

double gain_percent(const Lines &nearest, const Lines &ordinary, const Evictor &evictor,
                    Random &random) {
    constexpr int rounds = 41;
    const PointerChase near(nearest, random, 0);
    const PointerChase anywhere(ordinary, random, 1);
    std::vector<double> ratios(rounds);
    for (double &ratio : ratios)
        ratio = evictor.llc_lap(near) / evictor.llc_lap(anywhere);
    return 100 * (1 - median(ratios));
}

double write_cycles(const Lines &lines, const Evictor &evictor) {
    std::vector<double> laps(9);
    for (double &lap : laps) {
        evictor.evict();
        const uint64_t start = fenced_cycles();
        size_t next = 0;
        // An atomic store waits for its line, and each address waits for the last store.
        for (size_t left = lines.size(); left > 0; --left)
            next += 1 + __atomic_exchange_n(lines[next] + line_bytes - 1, 0, __ATOMIC_SEQ_CST);
        lap = static_cast<double>(fenced_cycles() - start) / std::max<double>(lines.size(), 1);
    }
    return quantile(laps, 0.25);
}

struct Cpuid {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;

    explicit Cpuid(unsigned leaf) { __get_cpuid(leaf, &eax, &ebx, &ecx, &edx); }
};

/// Hashes a text with FNV-1a. A profile may be shared, and must not give the machine's own id away.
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

    int node_of(unsigned cpu) const override { return Topology().node_of(cpu); }

    void run_on(unsigned cpu, const std::function<void()> &work) override {
        const ScopedPin pin(cpu);
        work();
        _evictor.reset(); // the next CPU needs one in its own node's memory
    }

    OffsetProfile time_offsets(int rounds) override {
        // Enough to overflow L2 several times, and still fit the last-level cache.
        const size_t bytes = std::max(2 * l2_bytes(), std::min(8 * l2_bytes(), llc_bytes() / 2));
        const Pages pages(round_up(bytes, page_bytes));
        Random random(1);
        // The lines at one offset share a 64th of L2's sets, which a few megabytes overflow.
        std::vector<PointerChase> chases;
        for (size_t line = 0; line < lines_per_page; ++line) {
            Lines lines;
            for (size_t at = line * line_bytes; at < pages.region().bytes; at += page_bytes)
                lines.push_back(pages.as<char>() + at);
            chases.emplace_back(lines, random);
        }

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

    Verification verify(SliceMap &map, unsigned cpu) override {
        const Pages pages(round_up(4 * l2_bytes(), page_bytes));
        Random random(cpu);
        map.classify(cpu, pages.region());
        Sample sample = draw(map, cpu, pages.region(), random);
        map.forget(pages.region());
        if (!map.slices() || sample.by_slice[map.order(cpu).front()].empty())
            return {};

        const Evictor evictor;
        Verification result;
        result.gain_percent =
            gain_percent(sample.by_slice[map.order(cpu).front()], sample.ordinary, evictor, random);
        for (Lines &lines : sample.by_slice) {
            random.shuffle(lines);
            result.write_cycles.push_back(write_cycles(lines, evictor));
        }
        return result;
    }

    std::vector<uint64_t> frames(Region region) const override {
        return read_frames("/proc/self/pagemap", region);
    }

    std::unique_ptr<LookupCounters> open_counters() override {
        return open_uncore(find_uncore_events(), sched_getcpu());
    }

private:
    std::optional<Evictor> _evictor;
};

struct Mean {
    double sum = 0;
    unsigned count = 0;

    double value_or(double otherwise) const { return count ? sum / count : otherwise; }
};

/// Times a load of each line of a chunk, in random order: a fixed one would show the prefetchers.
/// Intel's fetch the other line of each aligned pair whatever the order, so the even and the odd
/// lines have a pass each.
std::vector<double> time_round(Machine &machine, Region chunk, Random &random) {
    std::vector<double> by_line(chunk.bytes / line_bytes);
    for (const uint32_t parity : {0, 1}) {
        std::vector<uint32_t> order;
        for (uint32_t line = parity; line < by_line.size(); line += 2)
            order.push_back(line);
        random.shuffle(order);
        const std::vector<double> cycles = machine.time_loads(chunk, order);
        for (size_t i = 0; i < order.size(); ++i)
            by_line[order[i]] = cycles[i];
    }
    return by_line;
}

/// Appends each line's latency to both of `halves`, from alternate rounds.
void time_chunk(Machine &machine, Region chunk, Random &random,
                std::array<std::vector<double>, 2> &halves) {
    // Means, not medians: on some processors the counter moves in steps wider than the slices.
    constexpr size_t hits_per_line = 37;
    // A non-inclusive cache drops some of the lines that L2 evicts, and so takes more rounds.
    constexpr int max_rounds = 64;
    constexpr double l2_hit_below = 0.65; // times the median
    constexpr double miss_above = 1.5;
    std::vector<std::array<Mean, 2>> means(chunk.bytes / line_bytes);
    double typical = HUGE_VAL;
    int kept = 0;
    size_t hits = 0;
    time_round(machine, chunk, random); // from DRAM
    for (int round = 0; round < max_rounds && hits < hits_per_line * means.size(); ++round) {
        const std::vector<double> cycles = time_round(machine, chunk, random);
        const double middle = median(cycles);
        if (middle > miss_above * typical)
            continue; // a neighbour pushed most of the chunk out of the last-level cache
        if (miss_above * middle < typical) { // and in all rounds so far
            means.assign(means.size(), {});
            hits = 0;
        }
        typical = std::min(typical, middle);
        const int half = kept++ % 2;
        for (size_t line = 0; line < means.size(); ++line)
            if (cycles[line] > l2_hit_below * middle && cycles[line] < miss_above * middle) {
                means[line][half].sum += cycles[line];
                ++means[line][half].count;
                ++hits;
            }
    }
    for (const std::array<Mean, 2> &line : means)
        for (size_t half = 0; half < 2; ++half)
            halves[half].push_back(line[half].value_or(miss_above * typical));
}

} // namespace

Machine &Machine::real() {
    static RealMachine machine;
    return machine;
}

std::vector<uint64_t> read_frames(const std::string &pagemap, Region region) {
    constexpr uint64_t present = uint64_t{1} << 63;
    constexpr uint64_t frame_number = (uint64_t{1} << 55) - 1;
    std::vector<uint64_t> frames(region.bytes / page_bytes);
    const size_t bytes = frames.size() * sizeof(uint64_t);
    const Descriptor file(open(pagemap.c_str(), O_RDONLY | O_CLOEXEC));
    const ssize_t got =
        pread(file, frames.data(), bytes,
              reinterpret_cast<uintptr_t>(region.base) / page_bytes * sizeof(uint64_t));
    for (uint64_t &frame : frames) {
        if (got != static_cast<ssize_t>(bytes) || !(frame & present) || !(frame & frame_number))
            throw Error("the kernel hides physical addresses from all but root");
        frame = (frame & frame_number) * page_bytes;
    }
    return frames;
}

LineLatencies time_lines(Machine &machine, Region region) {
    Random random(1);
    const size_t chunk_bytes = round_up(l2_bytes(), page_bytes);
    std::array<std::vector<double>, 2> halves;
    for (size_t at = 0; at < region.bytes; at += chunk_bytes)
        time_chunk(machine, {region.base + at, std::min(chunk_bytes, region.bytes - at)}, random,
                   halves);
    return combine_halves(halves[0], halves[1]);
}

} // namespace nearslice
