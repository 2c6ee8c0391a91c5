#include "trace/synth.hh"

#include "base/error.hh"
#include "commands.hh"
#include "job.hh"

#include <iostream>

namespace nearslice {

void trace_synth_command(const TraceOptions &options) {
    refuse_to_overwrite(options.out, {options.in});
    SynthConfig config;
    std::optional<Census> model;
    if (!options.in.empty()) {
        config.model = &model.emplace(take_census(options.in, options.form.limits));
        config.packets = model->packets;
        config.flows = model->flow_sizes().size();
        if (config.flows == 0)
            throw InputError("trace ", options.in, " has no IP flows to fit: give another");
    }
    config.mix = model                 ? SizeMix::fitted
                 : options.imix        ? SizeMix::imix
                 : options.frame_bytes ? SizeMix::fixed
                                       : SizeMix::campus;
    config.packets = options.packets.value_or(config.packets);
    config.flows = options.flows.value_or(config.flows);
    config.seed = options.seed;
    config.frame_bytes = options.frame_bytes;
    config.skew = options.skew;

    if (const std::string fault = fault_in_name(options.out); !fault.empty())
        warn(fault);
    TraceJob job;
    PcapWriter writer(options.out);
    synthesise(config, [&](const uint8_t *frame, uint32_t bytes, uint64_t time_ns) {
        writer.write_start(frame, std::min(bytes, options.snap_bytes), bytes, time_ns);
        job.step(config.packets);
    });
    writer.finish();
    std::cerr << "Wrote " << config.packets << " synthetic packets to " << options.out << " (seed "
              << config.seed << ")\n";
}

} // namespace nearslice
