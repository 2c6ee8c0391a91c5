#include "commands.hh"
#include "trace/pcap_writer.hh"

#include <iostream>

namespace nearslice {

void trace_synth_command(const SynthConfig &config, const std::string &path) {
    PcapWriter writer(path);
    synthesise(config, [&](const uint8_t *frame, uint32_t bytes, uint64_t time_ns) {
        writer.write(frame, bytes, time_ns);
    });
    writer.finish();
    std::cerr << "Wrote " << config.packets << " synthetic packets to " << path << " (seed "
              << config.seed << ")\n";
}

} // namespace nearslice
