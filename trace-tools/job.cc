#include "job.hh"

#include "base/error.hh"

#include <cmath>
#include <csignal>
#include <iostream>

namespace nearslice {
namespace {

std::atomic<bool> interrupted{false};

} // namespace

TraceJob::TraceJob() {
    struct sigaction action {};
    action.sa_handler = [](int) { interrupted = true; };
    for (const int number : {SIGINT, SIGTERM, SIGHUP})
        if (std::signal(number, SIG_IGN) != SIG_IGN) // respect nohup
            sigaction(number, &action, nullptr);
    std::signal(SIGXFSZ, SIG_IGN); // so that the write fails, and says why
}

InputLimits TraceJob::input_limits(const Arguments &arguments) {
    return {arguments.size("max-decompressed"), &interrupted};
}

void TraceJob::check_progress(std::optional<double> fraction) {
    if (interrupted)
        throw Interrupted();
    const uint64_t now_ns = steady_ns();
    if (now_ns - _shown_ns < 2 * ns_per_second)
        return;
    _shown_ns = now_ns;
    std::string line = concat(_packets, " packets");
    if (fraction && *fraction > 0 && *fraction <= 1) {
        const double seconds = static_cast<double>(now_ns - _start_ns) / ns_per_second;
        line = concat("[", std::floor(100 * *fraction), "%] ", line, "; ",
                      std::ceil(seconds / *fraction - seconds), " s left");
    }
    std::cerr << line + "\n";
}

NormaliserConfig read_normaliser_config(const Arguments &arguments) {
    return {arguments.get<bool>("keep-checksums"), parse_oversized(arguments.get("oversized")),
            arguments.nanoseconds("max-gap").value_or(default_longest_gap_ns),
            TraceJob::input_limits(arguments)};
}

std::string fault_in_name(const std::string &path) {
    const std::string suffix = path.substr(std::min(path.rfind('.'), path.size()));
    if (suffix != ".gz" && suffix != ".zst" && suffix != ".xz" && suffix != ".bz2" &&
        suffix != ".lz4" && suffix != ".pcapng")
        return "";
    return "the output is plain pcap, not " + suffix +
           ": name it .pcap, or give - and pipe it to a compressor";
}

void report_losses(const CaptureReader &reader, const UnreadableRecords &unreadable,
                   uint64_t records) {
    for (const std::string &warning : reader.warnings())
        warn(warning);
    if (unreadable.records() == 0)
        return;
    if (unreadable.records() == records)
        throw InputError(unreadable.describe(reader.files().name()));
    warn(unreadable.describe(reader.files().name()));
}

TraceStats read_trace_stats(const CaptureFiles &files, const Arguments &arguments) {
    TraceJob job;
    CaptureReader reader(files, TraceJob::input_limits(arguments));
    TraceStats stats;
    for (Record record{}; reader.next(record); job.step(reader))
        stats.add(record);
    report_losses(reader, stats.unreadable, stats.packets);
    if (stats.lengths_lost)
        warn(concat("trace ", files.name(), " has ", stats.lengths_lost,
                    " records that are shorter than their IP packets but claim to be whole, so its "
                    "sizes and bit rates are too low; `nearslice trace convert` restores their "
                    "lengths, and so does a replay"));
    return stats;
}

} // namespace nearslice
