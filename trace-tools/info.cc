#include "base/json.hh"
#include "base/output_file.hh"
#include "job.hh"

#include <iomanip>
#include <iostream>
#include <numeric>

namespace nearslice {
namespace {

Json describe(const Census &census, const std::vector<uint64_t> &flows) {
    const auto sizes = [&](unsigned from, unsigned to) {
        return std::accumulate(&census.by_size[from], &census.by_size[to] + 1, uint64_t{0});
    };
    const double seconds = static_cast<double>(census.duration_ns()) / ns_per_second;
    const auto mean_rate = [&](uint64_t amount) {
        return seconds > 0 ? Json(round_rate(static_cast<double>(amount) / seconds, 1)) : Json();
    };
    return {{"packets", census.packets},
            {"original_bytes", census.original_bytes},
            {"captured_bytes", census.captured_bytes},
            {"ipv4_tcp", census.ipv4_tcp},
            {"ipv4_udp", census.ipv4_udp},
            {"ipv6", census.ipv6},
            {"not_ip", census.not_ip},
            {"skipped_link_type", census.unreadable.records()},
            {"under_100_bytes", sizes(0, 99)},
            {"from_100_to_500_bytes", sizes(100, 500)},
            {"over_500_bytes", sizes(501, Census::largest_size)},
            {"oversized", sizes(longest_frame_bytes + 1, Census::largest_size)},
            {"flows", flows.size()},
            {"largest_flow_packets", flows.empty() ? 0 : flows.front()},
            {"seconds", seconds},
            {"mean_pps", mean_rate(census.packets)},
            {"mean_bps", mean_rate(8 * census.original_bytes)},
            {"peak_pps", census.peak_second().packets},
            {"peak_bps", 8 * census.peak_second().bytes},
            {"steps_back", census.timeline.steps_back()},
            {"gaps_over_1_s", census.timeline.gaps_capped()},
            {"synthetic", census.synthetic()}};
}

void write_detail(const std::string &path, const Census &census,
                  const std::vector<uint64_t> &flows) {
    Json by_time = Json::array();
    for (const Traffic &bin : census.by_time)
        by_time.push_back(std::vector{bin.packets, bin.bytes});
    Json by_rank = Json::array();
    for (size_t rank = 1; rank <= flows.size(); rank += 1 + rank / 50)
        by_rank.push_back(std::vector{rank, flows[rank - 1]});
    write_file(path, Json{{"synthetic", census.synthetic()},
                          {"by_size", census.by_size},
                          {"bin_ns", census.bin_ns},
                          {"by_time", by_time},
                          {"by_rank", by_rank}}
                         .dump());
}

} // namespace

void trace_info_command(const Arguments &arguments) {
    const std::string in = arguments.get("file");
    const std::string detail = arguments.text("detail");
    refuse_to_overwrite(detail, {in});
    const Census census = take_census(in, arguments);
    const std::vector<uint64_t> flows = census.flow_sizes();
    if (!detail.empty())
        write_detail(detail, census, flows);
    const Json fields = describe(census, flows);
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
