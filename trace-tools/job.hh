// What the trace tools share: progress, interruption and warnings.
#pragma once

#include "command.hh"
#include "trace/normaliser.hh"
#include "trace/trace_stats.hh"

namespace nearslice {

/// Once one is made, Ctrl-C and its like end the work by an exception, so that no draft is left.
class TraceJob {
public:
    TraceJob();

    /// Returns the limit of max-decompressed, with reading set to stop at an interruption.
    static InputLimits input_limits(const Arguments &arguments);

    /// Call it for each packet. After two seconds it shows the progress on standard error.
    void step(const CaptureReader &reader) {
        if (++_packets % packets_per_check == 0)
            check_progress(reader.fraction_read());
    }
    void step(uint64_t total) {
        if (++_packets % packets_per_check == 0)
            check_progress(static_cast<double>(_packets) / static_cast<double>(total));
    }

    uint64_t packets() const { return _packets; }

private:
    static constexpr uint64_t packets_per_check = 4096;

    void check_progress(std::optional<double> fraction);

    uint64_t _packets = 0;
    uint64_t _start_ns = steady_ns();
    uint64_t _shown_ns = _start_ns;
};

/// Reads the arguments keep-checksums, oversized, max-gap and max-decompressed.
NormaliserConfig read_normaliser_config(const Arguments &arguments);

/// Returns why `path` is a misleading name for plain pcap, or an empty text if it is not.
std::string fault_in_name(const std::string &path);

/// Gives the reader's warnings, and one if some of its `records` were unreadable. Throws InputError
/// if all were.
void report_losses(const CaptureReader &reader, const UnreadableRecords &unreadable,
                   uint64_t records);

/// Reads a whole capture, and warns if it is cut short or partly unreadable.
TraceStats read_trace_stats(const CaptureFiles &files, const Arguments &arguments);

} // namespace nearslice
