#include "base/json.hh"
#include "base/output_file.hh"
#include "job.hh"

#include <iomanip>
#include <iostream>
#include <numeric>

namespace nearslice {
namespace {

Json describe(const TraceStats &stats, const std::vector<uint64_t> &flows) {
    const auto sizes = [&](unsigned from, unsigned to) {
        return std::accumulate(&stats.by_size[from], &stats.by_size[to] + 1, uint64_t{0});
    };
    const double seconds = static_cast<double>(stats.duration_ns()) / ns_per_second;
    const auto mean_rate = [&](uint64_t amount) {
        return seconds > 0 ? Json(round_rate(static_cast<double>(amount) / seconds, 1)) : Json();
    };
    return {{"packets", stats.packets},
            {"original_bytes", stats.original_bytes},
            {"captured_bytes", stats.captured_bytes},
            {"ipv4_tcp", stats.ipv4_tcp},
            {"ipv4_udp", stats.ipv4_udp},
            {"ipv6", stats.ipv6},
            {"not_ip", stats.not_ip},
            {"skipped_link_type", stats.unreadable.records()},
            {"under_100_bytes", sizes(0, 99)},
            {"from_100_to_500_bytes", sizes(100, 500)},
            {"over_500_bytes", sizes(501, TraceStats::largest_size)},
            {"over_1514_bytes", sizes(1515, TraceStats::largest_size)},
            {"oversized", sizes(max_frame_bytes + 1, TraceStats::largest_size)},
            {"flows", flows.size()},
            {"largest_flow_packets", flows.empty() ? 0 : flows.front()},
            {"seconds", seconds},
            {"mean_pps", mean_rate(stats.packets)},
            {"mean_bps", mean_rate(8 * stats.original_bytes)},
            {"peak_pps", stats.peak_second().packets},
            {"peak_bps", 8 * stats.peak_second().bytes},
            {"steps_back", stats.timeline.steps_back()},
            {"gaps_over_1_s", stats.timeline.gaps_capped()},
            {"synthetic", stats.synthetic()}};
}

void write_detail(const std::string &path, const TraceStats &stats,
                  const std::vector<uint64_t> &flows) {
    Json by_time = Json::array();
    for (const Traffic &bin : stats.by_time)
        by_time.push_back(std::vector{bin.packets, bin.bytes});
    Json by_rank = Json::array();
    for (size_t rank = 1; rank <= flows.size(); rank += 1 + rank / 50)
        by_rank.push_back(std::vector{rank, flows[rank - 1]});
    write_file(path, Json{{"synthetic", stats.synthetic()},
                          {"by_size", stats.by_size},
                          {"bin_ns", stats.bin_ns},
                          {"by_time", by_time},
                          {"by_rank", by_rank}}
                         .dump());
}

} // namespace

void trace_info_command(const Arguments &arguments) {
    const CaptureFiles in = arguments.list("file");
    const std::string detail = arguments.text("detail");
    refuse_to_overwrite(arguments.text("plot"), in.paths());
    const TraceStats stats = read_trace_stats(in, arguments);
    const std::vector<uint64_t> flows = stats.flow_sizes();
    if (!detail.empty())
        write_detail(detail, stats, flows);
    const Json fields = describe(stats, flows);
    if (arguments.get<bool>("json")) {
        Json versioned = {{"format", 1}};
        versioned.update(fields);
        std::cout << versioned.dump(2) << '\n';
        return;
    }
    for (const auto &[name, value] : fields.fields())
        std::cout << std::left << std::setw(24) << name << (value == "null" ? "-" : value) << '\n';
}

} // namespace nearslice
