#include "anonymiser.hh"
#include "base/error.hh"
#include "commands.hh"
#include "job.hh"
#include "summary/summary.hh"

#include <filesystem>
#include <iostream>
#include <nlohmann/json.hpp>

namespace nearslice {
namespace {

void check_name(const std::string &path) {
    const std::string suffix = std::filesystem::path(path).extension();
    if (suffix == ".gz" || suffix == ".zst" || suffix == ".xz" || suffix == ".pcapng")
        throw InputError("the output is plain pcap, not ", suffix,
                         ": name it .pcap, or give - and pipe it to a compressor");
}

} // namespace

void trace_convert_command(const TraceOptions &options) {
    check_name(options.out);
    std::optional<Anonymiser> anonymiser;
    if (options.anonymise && options.form.keep_checksums)
        throw InputError("kept checksums would betray the addresses: leave out --keep-checksums");
    if (options.anonymise)
        anonymiser.emplace(options.key.empty() ? Anonymiser::random_key()
                                               : Anonymiser::read_key(options.key));

    TraceJob job;
    NormalForm form = options.form;
    form.limits = TraceJob::interruptible(form.limits);
    Normaliser frames(options.in, form);
    PcapWriter writer(options.out);
    for (NormalFrame frame{}; job.packets() != options.packets && frames.next(frame);
         job.step(frames.reader().file())) {
        unsigned captured = frame.captured;
        if (anonymiser)
            captured = std::min(captured, anonymiser->apply(frame.data, frame.bytes));
        writer.write_start(frame.data,
                           std::min(options.pad ? frame.bytes : captured, options.snap_bytes),
                           frame.bytes, frames.timeline().origin_ns() + frame.time_ns);
    }
    for (const std::string &warning : frames.warnings())
        warn(warning);
    if (job.packets() == 0 && !frames.warnings().empty())
        throw InputError("that leaves no packet to write: give another trace");
    writer.finish();

    NormalCounts counts = frames.counts();
    counts.padded = options.pad ? counts.padded : 0;
    const Json changes = summary(counts);
    std::cerr << "Wrote " << job.packets() << " packets to " << options.out;
    for (const auto &change : changes.items())
        if (change.value() != 0)
            std::cerr << "; " << change.key() << ' ' << change.value();
    std::cerr << '\n';
}

} // namespace nearslice
