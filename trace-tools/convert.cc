#include "anonymiser.hh"
#include "base/error.hh"
#include "job.hh"
#include "trace/pcap.hh"

#include <iostream>

namespace nearslice {

void trace_convert_command(const Arguments &arguments) {
    const CaptureFiles in = arguments.list("file");
    const std::string out = arguments.get("out");
    const std::string key = arguments.text("key");
    const NormaliserConfig config = read_normaliser_config(arguments);
    const std::optional<uint64_t> packets = arguments.find<uint64_t>("packets");
    const unsigned snap_bytes = arguments.find<unsigned>("snaplen").value_or(UINT32_MAX);
    const bool pad = arguments.get<bool>("pad");
    if (const std::string fault = fault_in_name(out); !fault.empty())
        throw InputError(fault);
    refuse_to_overwrite(out, in.paths());
    refuse_to_overwrite(out, {key});
    std::optional<Anonymiser> anonymiser;
    if (arguments.get<bool>("anonymise")) {
        if (config.keep_checksums)
            throw InputError(
                "kept checksums would betray the addresses: leave out --keep-checksums");
        anonymiser.emplace(key.empty() ? Anonymiser::random_key() : Anonymiser::read_key(key));
    }
    const bool keeps_times = anonymiser && !arguments.find("max-gap");

    TraceJob job;
    Normaliser frames(in, config);
    PcapWriter writer(out);
    for (TraceFrame frame{}; job.packets() != packets && frames.next(frame);
         job.step(frames.reader())) {
        unsigned captured = frame.captured;
        if (anonymiser)
            captured = std::min(captured, anonymiser->apply(frame.data, frame.bytes));
        writer.write(frame.data, frame.bytes,
                     keeps_times ? frame.recorded_ns
                                 : frames.timeline().origin_ns() + frame.time_ns,
                     std::min(pad ? frame.bytes : captured, snap_bytes));
    }
    for (const std::string &warning : frames.warnings())
        warn(warning);
    if (job.packets() == 0 && !frames.warnings().empty())
        throw InputError("that leaves no packet to write: give another trace");
    writer.finish();

    NormaliserCounts counts = frames.counts();
    counts.padded = pad ? counts.padded : 0;
    if (keeps_times)
        counts.steps_back = counts.gaps_capped = 0;
    std::cerr << "Wrote " << job.packets() << " packets to " << out;
    for (const auto &[name, count] : summary(counts).fields())
        if (count != "0")
            std::cerr << "; " << name << ' ' << count;
    std::cerr << '\n';
}

} // namespace nearslice
