#include "trace/synth.hh"

#include "base/error.hh"
#include "base/statistics.hh"
#include "net/address.hh"
#include "net/headers.hh"
#include "trace/repair.hh"
#include "trace/trace_stats.hh"

#include <cmath>
#include <numeric>
#include <vector>

namespace nearslice {
namespace {

constexpr unsigned full_frame_bytes = 1514;
constexpr uint64_t max_packets = 200'000'000;
constexpr uint32_t max_flows = 16'000'000;

struct Flow {
    uint32_t client;
    uint32_t server;
    uint16_t client_port;
    uint16_t server_port;
    uint8_t protocol;
    uint32_t sequence;
};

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

std::vector<Flow> make_flows(uint32_t count, bool all_udp, Random &random) {
    constexpr uint32_t flows_per_client = 8;
    constexpr uint32_t ports_per_flow = 4000; // apart, so that no two flows are the same
    std::vector<Flow> flows;
    for (uint32_t i = 0; i < count; ++i) {
        const bool udp = all_udp || random.below(100) < 15;
        const uint32_t first_port = 32768 + i % flows_per_client * ports_per_flow;
        flows.push_back({0x0a000001 + i / flows_per_client, random_public_address(random),
                         static_cast<uint16_t>(first_port + random.below(ports_per_flow)),
                         static_cast<uint16_t>(random.below(5) ? 443 : 80),
                         udp ? protocol_udp : protocol_tcp, random.between(0, UINT32_MAX)});
    }
    return flows;
}

/// Returns the flow of each packet. Every flow has one; the rest go by weight.
std::vector<uint32_t> make_order(uint64_t packets, uint32_t flows,
                                 const std::vector<double> &weights, Random &random) {
    if (flows == 0)
        return {};
    const WeightedDraw draw(weights);
    std::vector<uint32_t> order(packets);
    for (uint64_t i = 0; i < packets; ++i)
        order[i] = i < flows || weights.empty() ? i % flows : draw(random);
    random.shuffle(order);
    return order;
}

/// Makes UDP carry as nearly as may be the same share of the packets as in `model`.
void fit_protocols(std::vector<Flow> &flows, const std::vector<uint32_t> &order,
                   const TraceStats &model) {
    const double share =
        static_cast<double>(model.ipv4_udp) /
        static_cast<double>(std::max<uint64_t>(model.ipv4_tcp + model.ipv4_udp, 1));
    std::vector<uint32_t> packets(flows.size());
    for (const uint32_t flow : order)
        ++packets[flow];
    double owed = 0;
    for (size_t flow = 0; flow < flows.size(); ++flow) {
        owed += share * packets[flow];
        const bool udp = owed > packets[flow] / 2.0;
        owed -= udp ? packets[flow] : 0;
        flows[flow].protocol = udp ? protocol_udp : protocol_tcp;
    }
}

double mean_gap_ns(const TraceStats *model) {
    if (!model || model->packets < 2)
        return 5000;
    return static_cast<double>(model->timeline.elapsed_ns()) /
           static_cast<double>(model->packets - 1);
}

/// Writes the headers into a frame whose payload is zeros.
void write_frame(uint8_t *frame, unsigned bytes, Flow &flow, uint16_t identification) {
    constexpr std::array<uint8_t, 6> router_mac = {2, 0, 0, 0, 0, 2};
    std::copy(router_mac.begin(), router_mac.end(), frame);
    std::copy(synthetic_source_mac.begin(), synthetic_source_mac.end(), frame + 6);
    store(frame + 12, net16(ethertype_ipv4));

    const unsigned ip_bytes = bytes - ethernet_header_bytes;
    auto *ip = reinterpret_cast<Ipv4Header *>(frame + ethernet_header_bytes);
    *ip = {0x45,          0, net16(ip_bytes),    net16(identification), 0, 64,
           flow.protocol, 0, net32(flow.client), net32(flow.server)};

    uint8_t *transport = ip->payload();
    const unsigned transport_bytes = ip_bytes - sizeof(Ipv4Header);
    std::fill_n(transport, tcp_header_bytes, 0);
    store(transport + source_port_at, net16(flow.client_port));
    store(transport + destination_port_at, net16(flow.server_port));
    if (ip->is_tcp()) {
        store(transport + tcp_sequence_at, net32(flow.sequence));
        store(transport + tcp_acknowledgement_at, net32(1));
        transport[tcp_words_at] = tcp_header_bytes / 4 << 4;
        transport[tcp_flags_at] = tcp_ack;
        store(transport + tcp_window_at, net16(65535));
        flow.sequence += transport_bytes - tcp_header_bytes;
    } else {
        store(transport + udp_length_at, net16(transport_bytes));
        store<uint16_t>(transport + udp_checksum_at, 1); // any but zero, which means none
    }
    repair_checksums(frame, bytes);
}

} // namespace

void synthesise(const SynthConfig &config, const FrameSink &sink) {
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

    Random random(config.seed);
    const auto count = static_cast<uint32_t>(std::min<uint64_t>(config.flows, config.packets));
    std::vector<Flow> flows = make_flows(count, fixed || config.mix == SizeMix::imix, random);
    const std::vector<uint32_t> order =
        make_order(config.packets, count, flow_weights(config, count), random);
    if (config.model)
        fit_protocols(flows, order, *config.model);
    const auto next_size = size_law(config);
    const double gap_ns = mean_gap_ns(config.model);

    std::array<uint8_t, full_frame_bytes> frame{};
    uint64_t time_ns = 0;
    uint16_t identification = 0;
    for (const uint32_t flow : order) {
        const unsigned bytes = next_size(random);
        write_frame(frame.data(), bytes, flows[flow], identification++);
        sink(frame.data(), bytes, time_ns);
        time_ns += std::llround(random.exponential() * gap_ns);
    }
}

} // namespace nearslice
