#include "trace/synth.hh"

#include "base/error.hh"
#include "base/statistics.hh"
#include "net/address.hh"
#include "net/headers.hh"
#include "trace/synth_flow.hh"
#include "trace/trace_stats.hh"

#include <cmath>
#include <numeric>
#include <vector>

namespace nearslice {
namespace {

constexpr unsigned full_frame_bytes = 1514;
constexpr uint64_t max_packets = 200'000'000;
constexpr uint32_t max_flows = 16'000'000;

/// The shares are those of the trace in Farshin et al., EuroSys 2019, section 5. The spread within
/// each class is our own choice.
unsigned campus_frame_bytes(Random &random) {
    const double draw = random.fraction();
    if (draw < 0.269)
        return random.between(min_frame_bytes, 99);
    if (draw < 0.269 + 0.118)
        return random.between(100, 500);
    return random.below(4) ? full_frame_bytes : random.between(501, full_frame_bytes);
}

/// Draws an index with a chance in proportion to its weight.
class WeightedDraw {
public:
    explicit WeightedDraw(std::vector<double> weights) : _cumulative(std::move(weights)) {
        std::partial_sum(_cumulative.begin(), _cumulative.end(), _cumulative.begin());
    }

    uint32_t operator()(Random &random) const {
        return std::lower_bound(_cumulative.begin(), _cumulative.end(),
                                random.fraction() * _cumulative.back()) -
               _cumulative.begin();
    }

private:
    std::vector<double> _cumulative;
};

std::function<unsigned(Random &)> size_law(const SynthConfig &config) {
    if (config.mix == SizeMix::campus)
        return campus_frame_bytes;
    if (config.mix == SizeMix::fixed)
        return [bytes = config.frame_bytes](Random &) { return bytes; };
    std::vector<double> weights(full_frame_bytes + 1);
    if (config.mix == SizeMix::imix) {
        weights[min_frame_bytes] = 7;
        weights[590] = 4;
        weights[full_frame_bytes] = 1;
    } else {
        for (unsigned bytes = 0; bytes <= TraceStats::largest_size; ++bytes)
            weights[std::clamp(bytes, min_frame_bytes, full_frame_bytes)] +=
                static_cast<double>(config.model->by_size[bytes]);
    }
    return [draw = WeightedDraw(weights)](Random &random) {
        return std::max(draw(random), min_frame_bytes);
    };
}

/// Returns each flow's weight for the packets beyond its first, largest flow first. It is empty for
/// equal flows.
std::vector<double> flow_weights(const SynthConfig &config, uint32_t flows) {
    constexpr double pareto_shape = 1.2;
    const std::vector<uint64_t> fitted =
        config.model ? config.model->flow_sizes() : std::vector<uint64_t>();
    if (config.skew ? *config.skew == 0 : config.mix != SizeMix::campus && fitted.empty())
        return {};
    std::vector<double> weights(flows);
    for (uint32_t flow = 0; flow < flows; ++flow)
        if (config.skew)
            weights[flow] = std::pow(flow + 1, -*config.skew);
        else if (config.model)
            weights[flow] = static_cast<double>(fitted[flow * fitted.size() / flows]) - 0.999;
        else // the distribution's own quantiles, so that no seed gives one flow the whole trace
            weights[flow] = std::pow((flow + 0.5) / flows, -1 / pareto_shape);
    return weights;
}

std::vector<SynthFlow> make_flows(uint32_t count, const SynthConfig &config, Random &random) {
    constexpr uint32_t flows_per_client = 8;
    constexpr uint32_t ports_per_flow = 4000; // apart, so that no two flows are the same
    const bool all_udp = config.mix == SizeMix::fixed || config.mix == SizeMix::imix;
    std::vector<SynthFlow> flows;
    flows.reserve(count);
    for (uint32_t i = 0; i < count; ++i) {
        const bool udp = all_udp || random.below(100) < 15;
        SynthFlow::End client = {0x0a000001 + i / flows_per_client, 0, 0};
        SynthFlow::End server = {random_public_address(random), 0, 1};
        client.port = 32768 + i % flows_per_client * ports_per_flow + random.below(ports_per_flow);
        server.port = random.below(5) ? 443 : 80;
        client.sequence = random.between(0, UINT32_MAX);
        flows.emplace_back(client, server, udp ? protocol_udp : protocol_tcp);
        if (config.two_way)
            flows.back().open(random.between(0, UINT32_MAX));
    }
    return flows;
}

/// Returns the flow of each packet. Every flow has `least` of them; the rest go by weight.
std::vector<uint32_t> make_order(uint64_t packets, uint32_t flows, uint64_t least,
                                 const std::vector<double> &weights, Random &random) {
    if (flows == 0)
        return {};
    const WeightedDraw draw(weights);
    std::vector<uint32_t> order(packets);
    for (uint64_t i = 0; i < packets; ++i)
        order[i] = i < least * flows || weights.empty() ? i % flows : draw(random);
    random.shuffle(order);
    return order;
}

/// Chooses the flows that together have as nearly as may be `share` of the packets.
std::vector<bool> choose_flows(uint32_t flows, const std::vector<uint32_t> &order, double share) {
    std::vector<uint32_t> packets(flows);
    for (const uint32_t flow : order)
        ++packets[flow];
    std::vector<bool> chosen(flows);
    double owed = 0;
    for (uint32_t flow = 0; flow < flows; ++flow) {
        owed += share * packets[flow];
        chosen[flow] = owed > packets[flow] / 2.0;
        owed -= chosen[flow] ? packets[flow] : 0;
    }
    return chosen;
}

void choose_protocols(std::vector<SynthFlow> &flows, const std::vector<uint32_t> &order,
                      const SynthConfig &config) {
    if (const TraceStats *model = config.model) {
        const double udp_share =
            static_cast<double>(model->ipv4_udp) /
            static_cast<double>(std::max<uint64_t>(model->ipv4_tcp + model->ipv4_udp, 1));
        const std::vector<bool> udp = choose_flows(flows.size(), order, udp_share);
        for (size_t flow = 0; flow < flows.size(); ++flow)
            flows[flow].protocol = udp[flow] ? protocol_udp : protocol_tcp;
    }
    if (config.ipv6_share > 0) {
        const std::vector<bool> ipv6 = choose_flows(flows.size(), order, config.ipv6_share);
        for (size_t flow = 0; flow < flows.size(); ++flow)
            flows[flow].over_ipv6 = ipv6[flow];
    }
}

double mean_gap_ns(const TraceStats *model) {
    if (!model || model->packets < 2)
        return 5000;
    return static_cast<double>(model->timeline.elapsed_ns()) /
           static_cast<double>(model->packets - 1);
}

void check(const SynthConfig &config) {
    constexpr unsigned min_ipv6_bytes =
        ethernet_header_bytes + ipv6_header_bytes + udp_header_bytes;
    const bool fixed = config.mix == SizeMix::fixed;
    if (config.packets == 0 || config.packets > max_packets)
        throw InputError("cannot make ", config.packets, " packets: give 1 to ", max_packets);
    if (config.flows == 0 || config.flows > max_flows)
        throw InputError("cannot make ", config.flows, " flows: give 1 to ", max_flows);
    if (fixed && (config.frame_bytes < min_frame_bytes || config.frame_bytes > full_frame_bytes))
        throw InputError("cannot make frames of ", config.frame_bytes, " bytes: give ",
                         min_frame_bytes, " to ", full_frame_bytes, ", without the FCS");
    if (config.skew && !(*config.skew >= 0 && *config.skew <= 10))
        throw InputError("cannot make a skew of ", *config.skew, ": give 0 to 10, like 0.99");
    if (fixed && config.ipv6_share > 0 && config.frame_bytes < min_ipv6_bytes)
        throw InputError("cannot make IPv6 frames of ", config.frame_bytes,
                         " bytes: give at least ", min_ipv6_bytes);
    if (config.two_way && config.packets < 2)
        throw InputError("cannot make two-way traffic of 1 packet: give at least 2");
}

} // namespace

void synthesise(const SynthConfig &config, const FrameSink &sink) {
    check(config);
    Random random(config.seed);
    const uint64_t least_packets = config.two_way ? 2 : 1;
    const auto count =
        static_cast<uint32_t>(std::min<uint64_t>(config.flows, config.packets / least_packets));
    std::vector<SynthFlow> flows = make_flows(count, config, random);
    const std::vector<uint32_t> order =
        make_order(config.packets, count, least_packets, flow_weights(config, count), random);
    choose_protocols(flows, order, config);
    const auto next_size = size_law(config);
    const double gap_ns = mean_gap_ns(config.model);

    std::array<uint8_t, full_frame_bytes> frame{};
    uint64_t time_ns = 0;
    uint16_t identification = 0;
    for (const uint32_t number : order) {
        SynthFlow &flow = flows[number];
        const Sender sender =
            flow.next_sender(config.two_way && random.below(2) ? Sender::server : Sender::client);
        const unsigned bytes =
            flow.write(frame.data(), next_size(random), sender, identification++);
        sink(frame.data(), bytes, time_ns);
        time_ns += std::llround(random.exponential() * gap_ns);
    }
}

} // namespace nearslice
