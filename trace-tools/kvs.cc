#include "commands.hh"
#include "job.hh"

#include <iostream>

namespace nearslice {

void trace_kvs_command(const std::string &path, const KvWorkload &workload) {
    TraceJob job;
    PcapWriter writer(path);
    make_requests(workload, [&](const uint8_t *frame, uint32_t bytes, uint64_t time_ns) {
        writer.write(frame, bytes, time_ns);
        job.step(workload.requests);
    });
    writer.finish();
    std::cerr << "Wrote " << workload.requests << " requests to " << path << '\n';
}

} // namespace nearslice
