#include "anonymiser.hh"
#include "base/error.hh"
#include "commands.hh"
#include "job.hh"
#include "summary/summary.hh"

#include <iostream>
#include <nlohmann/json.hpp>

namespace nearslice {

void trace_convert_command(const TraceOptions &options) {
    if (const std::string fault = fault_in_name(options.out); !fault.empty())
        throw InputError(fault);
    refuse_to_overwrite(options.out, {options.in, options.key});
    std::optional<Anonymiser> anonymiser;
    if (options.anonymise && options.form.keep_checksums)
        throw InputError("kept checksums would betray the addresses: leave out --keep-checksums");
    if (options.anonymise)
        anonymiser.emplace(options.key.empty() ? Anonymiser::random_key()
                                               : Anonymiser::read_key(options.key));

    const bool keeps_times = options.anonymise && !options.has_max_gap;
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
        writer.write_start(
            frame.data, std::min(options.pad ? frame.bytes : captured, options.snap_bytes),
            frame.bytes,
            keeps_times ? frame.recorded_ns : frames.timeline().origin_ns() + frame.time_ns);
    }
    for (const std::string &warning : frames.warnings())
        warn(warning);
    if (job.packets() == 0 && !frames.warnings().empty())
        throw InputError("that leaves no packet to write: give another trace");
    writer.finish();

    NormalCounts counts = frames.counts();
    counts.padded = options.pad ? counts.padded : 0;
    if (keeps_times)
        counts.steps_back = counts.gaps_capped = 0;
    const Json changes = summary(counts);
    std::cerr << "Wrote " << job.packets() << " packets to " << options.out;
    for (const auto &change : changes.items())
        if (change.value() != 0)
            std::cerr << "; " << change.key() << ' ' << change.value();
    std::cerr << '\n';
}

} // namespace nearslice
