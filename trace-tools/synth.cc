// `nearslice trace synth` and `nearslice trace kvs`, which make traces from a seed.
#include "trace/synth.hh"

#include "base/error.hh"
#include "job.hh"
#include "kvs/workload.hh"
#include "trace/pcap.hh"

#include <iostream>

namespace nearslice {

namespace {

/// Writes the `packets` frames that `make` gives to its sink.
void write_trace(const Arguments &arguments, uint64_t packets,
                 const std::function<void(const FrameSink &)> &make) {
    const unsigned snap_bytes = arguments.find<unsigned>("snaplen").value_or(UINT32_MAX);
    TraceJob job;
    PcapWriter writer(arguments.get("out"));
    make([&](const uint8_t *frame, uint32_t bytes, uint64_t time_ns) {
        writer.write(frame, bytes, time_ns, snap_bytes);
        job.step(packets);
    });
    writer.finish();
}

} // namespace

void trace_synth_command(const Arguments &arguments) {
    const std::string out = arguments.get("out");
    SynthConfig config;
    config.two_way = arguments.get<bool>("two-way");
    config.ipv6_share = arguments.find<double>("ipv6").value_or(0);
    std::optional<TraceStats> model;
    if (const std::vector<std::string> names = arguments.list("fit"); !names.empty()) {
        const CaptureFiles fit = names;
        refuse_to_overwrite(out, fit.paths());
        config.model = &model.emplace(read_trace_stats(fit, arguments));
        config.packets = model->packets;
        const size_t directions = model->flow_sizes().size();
        config.flows = config.two_way ? (directions + 1) / 2 : directions;
        if (config.flows == 0)
            throw InputError("trace ", fit.name(), " has no IP flows to fit: give another");
    }
    config.frame_bytes = arguments.find<unsigned>("size").value_or(0);
    config.mix = model                         ? SizeMix::fitted
                 : arguments.get<bool>("imix") ? SizeMix::imix
                 : config.frame_bytes          ? SizeMix::fixed
                                               : SizeMix::campus;
    config.packets = arguments.find<uint64_t>("packets").value_or(config.packets);
    config.flows = arguments.find<unsigned>("flows").value_or(config.flows);
    config.seed = arguments.get<uint64_t>("seed");
    config.skew = arguments.find<double>("skew");

    if (const std::string fault = fault_in_name(out); !fault.empty())
        warn(fault);
    write_trace(arguments, config.packets,
                [&](const FrameSink &sink) { synthesise(config, sink); });
    std::cerr << "Wrote " << config.packets << " synthetic packets to " << out << " (seed "
              << config.seed << ")\n";
}

void trace_kvs_command(const Arguments &arguments) {
    const KvWorkload workload = {
        arguments.get<uint64_t>("packets"), arguments.get<unsigned>("keys"),
        arguments.get<double>("skew"),      arguments.get<unsigned>("gets"),
        arguments.get<unsigned>("deletes"), arguments.get<unsigned>("value-size"),
        arguments.get<uint64_t>("seed")};
    write_trace(arguments, workload.requests,
                [&](const FrameSink &sink) { make_requests(workload, sink); });
    std::cerr << "Wrote " << workload.requests << " requests to " << arguments.get("out") << '\n';
}

} // namespace nearslice
