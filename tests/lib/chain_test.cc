// The whole chain beside the model, over random packets of both IP versions, cores, clocks and
// hot-swaps.
#include "balancer/balancer.hh"
#include "base/statistics.hh"
#include "chain/fused_engine.hh"
#include "model.hh"
#include "napt/napt.hh"
#include "net/forwarding.hh"
#include "packets.hh"
#include "router/route_table.hh"

namespace nearslice {
namespace {

constexpr uint32_t vip = 0xc0000250;
constexpr uint32_t unrouted = 0x64400001;
constexpr uint32_t router_on_the_way = 0x05050505;

/// All of a packet but its addresses and ports, so that it can be built for any.
struct Message {
    uint8_t flags = 0;
    Bytes payload;
    unsigned option_words = 0;
    bool zero_checksum = false;
    size_t quoted = 0; ///< if not 0, the message is an error about a packet that went the other way
    bool fragmented = false;

    /// `request` names the flow in the direction of its requests.
    TestPacket build(const Tuple &request, Direction direction, uint32_t reporter, int hops) const {
        const bool forwards = (direction == requests) != (quoted > 0);
        const Tuple tuple = forwards ? request : request.reply();
        TestPacket packet = tuple.protocol == 1
                                ? icmp(tuple.source, tuple.destination, forwards ? 8 : 0,
                                       request.source_port, payload)
                            : tuple.protocol == 6 ? with_flags(tuple, flags, payload, option_words)
                                                  : TestPacket(tuple, payload, option_words);
        if (tuple.ipv6) {
            packet = as_ipv6(packet, option_words);
            if (tuple.protocol == 17 && zero_checksum)
                packet.put(ipv6_headers(packet) + 6, 2, 0);
            if (quoted)
                packet = icmpv6_error(reporter ? reporter : tuple.destination, packet, quoted);
            packet.bytes[7] -= hops;
            return packet;
        }
        if (tuple.protocol == 17 && zero_checksum)
            packet.put(packet.checksum_at(), 2, 0);
        if (quoted)
            packet = icmp_error(reporter ? reporter : tuple.destination, packet, quoted);
        packet.bytes[8] -= hops;
        seal_header(packet);
        return packet;
    }

    std::vector<TestPacket> pieces_of(const TestPacket &whole, uint16_t identification) const {
        return !fragmented                ? std::vector{whole}
               : whole.bytes[0] >> 4 == 6 ? ipv6_fragments_of(whole, identification)
                                          : fragments_of(whole, identification);
    }
};

struct Journey {
    Tuple flow;
    Message message;
    uint32_t reporter;
    uint16_t identification;
    std::deque<Traveller> pieces{};
};

class ChainTrial {
public:
    ChainTrial(const RouteTable &routes, unsigned seed, bool fuses)
        : _random(seed), _cores(seed % 4 + 1), _fuses(fuses),
          _routes(routes), _model_nat{static_cast<Filtering>(seed % 3)}, _model_lb{vip,
                                                                                   {101, 102, 103}},
          _napt_config(napt(seed)), _nat(std::make_unique<Rig<Napt>>(_napt_config, _cores)),
          _lb(std::make_unique<Rig<Balancer>>(balancer(), _cores)) {}

    void step() {
        if (_random.below(8) == 0)
            wait(std::array{10, 10, 50, 60, 230, 290, 7430}[_random.below(7)]);
        if (_random.below(50) == 0)
            hot_swap();
        _arrival_core = _random.below(_cores);
        _is_plain = _fuses && _random.below(2); // fragments and options keep a burst from fusing
        const Direction direction = _answerable.empty() || _random.below(2) ? requests : replies;
        std::deque<Journey> journeys;
        for (unsigned left = _random.between(1, 40); left > 0; --left)
            journeys.push_back(invent(direction));
        travel(direction, journeys);
        for (const Journey &journey : journeys)
            direction == requests ? judge_request(journey) : judge_reply(journey);
        ASSERT_EQ(_nat->engine.flows(), _model_nat.flows.size());
        ASSERT_EQ(_nat->engine.mappings(), _model_nat.mappings.size());
        ASSERT_EQ(_lb->engine.flows(), _model_lb.flows.size());
    }

    std::map<Verdict, int> outcomes;
    int ipv6_delivered = 0;
    int fused = 0;

private:
    NaptConfig napt(unsigned seed) const {
        NaptConfig config;
        config.add_addresses("203.0.113.1 203.0.113.7");
        config.set_ports("3000-3499");
        config.filtering = _model_nat.filtering;
        config.capacity = 3000;
        config.seed = seed;
        return config;
    }

    static BalancerConfig balancer() {
        BalancerConfig config;
        for (const uint32_t backend : {101, 102, 103})
            config.backends.insert(config.backends.end(), {{backend}, {ipv6_address(backend)}});
        config.vips = {vip, ipv6_address(vip)};
        config.bypass = config.takes_replies = true;
        config.capacity = 3000;
        return config;
    }

    /// The model knows nothing of it.
    void hot_swap() {
        auto nat = std::make_unique<Rig<Napt>>(_napt_config, _cores);
        auto lb = std::make_unique<Rig<Balancer>>(balancer(), _cores);
        nat->now_ms = lb->now_ms = _nat->now_ms;
        EXPECT_EQ(nat->engine.take_flows(_nat->engine) + lb->engine.take_flows(_lb->engine), 0U);
        _nat = std::move(nat);
        _lb = std::move(lb);
    }

    uint32_t now() const { return _nat->now_ms / 1000; }

    void wait(unsigned seconds) {
        _nat->wait(seconds);
        _lb->wait(seconds);
        _model_nat.expire(now());
        _model_lb.expire(now());
    }

    Journey invent(Direction direction) {
        const uint8_t protocol = std::array<uint8_t, 5>{1, 6, 6, 17, 17}[_random.below(5)];
        Tuple flow = {0x0a000000 + _random.between(1, 6), static_cast<uint16_t>(_random.below(3)),
                      std::array{vip, vip, 8U, 9U, unrouted}[_random.below(5)],
                      static_cast<uint16_t>(80 + _random.below(2)), protocol};
        if (_is_plain && _random.below(4)) // so that flows come again before they expire
            flow = {flow.source, 0, vip, 80, protocol};
        if ((flow.ipv6 = _random.below(3) == 0)) // a device keeps each of its flows on one core
            flow.source = _random.between(1, 2) * _cores + _arrival_core;
        if (direction == replies) {
            flow = _answerable[_answerable.size() - 1 -
                               _random.below(std::min<size_t>(_answerable.size(), 200))];
            flow.destination_port ^= _random.below(6) == 0;
            flow.destination ^= _random.below(6) == 0;
        }
        flow.destination_port *= flow.protocol != 1;

        Message message;
        message.flags =
            flow.protocol == 6 ? std::array{16, 16, 16, 16, 2, 18, 17, 4}[_random.below(8)] : 0;
        message.payload = Bytes(_random.below(90), _random.between(1, 254));
        message.option_words = _is_plain || _random.below(4) ? 0 : _random.below(11);
        message.zero_checksum = _random.below(8) == 0;
        message.quoted = _random.below(7) ? 0 : 2 * _random.between(4, 30);
        // An inbound fragment need not keep a connection alive.
        message.fragmented = !_is_plain && !message.quoted && _random.below(5) == 0 &&
                             (direction == requests || flow.protocol != 6);
        return {flow, message, direction == replies && _random.below(2) ? router_on_the_way : 0,
                ++_identification};
    }

    /// Sends the journeys' packets through the chain as one batch, with fragments in any order.
    void travel(Direction direction, std::deque<Journey> &journeys) {
        Travellers batch;
        for (Journey &journey : journeys) {
            const TestPacket whole =
                journey.message.build(journey.flow, direction, journey.reporter, 0);
            for (const TestPacket &piece : journey.message.pieces_of(whole, journey.identification))
                journey.pieces.emplace_back(piece);
            Travellers pieces;
            for (Traveller &piece : journey.pieces)
                pieces.push_back(&piece);
            _random.shuffle(pieces);
            batch.insert(batch.end(), pieces.begin(), pieces.end());
        }
        if (direction == requests && _fuses)
            batch = left_by_the_fused_engine(batch);
        batch.erase(std::remove_if(batch.begin(), batch.end(),
                                   [&](Traveller *packet) { return !route(direction, *packet); }),
                    batch.end());
        FlowEngine &first =
            direction == requests ? static_cast<FlowEngine &>(_nat->engine) : _lb->engine;
        FlowEngine &second =
            direction == replies ? static_cast<FlowEngine &>(_nat->engine) : _lb->engine;
        const std::vector<Travellers> between =
            drive(first, _cores, _arrival_core, direction, batch, _nat->now_ms);
        for (unsigned core = 0; core < _cores; ++core)
            drive(second, _cores, core, direction, between[core], _nat->now_ms);
    }

    /// Only one burst is offered, as the engines would take what it leaves before the next.
    Travellers left_by_the_fused_engine(const Travellers &batch) {
        const Handover handover(_cores, {});
        FusedEngine engine(_routes, _nat->engine, _lb->engine, _cores > 1 ? &handover : nullptr);
        engine.note_handovers(_arrival_core);
        Burst burst = burst_of(batch);
        const Positions left = engine.forward(_arrival_core, burst, _nat->now_ms);
        Travellers rest;
        for (unsigned i = 0; i < batch.size(); ++i)
            if (i >= burst.size || left & position(i))
                rest.push_back(batch[i]);
        fused += batch.size() - rest.size();
        return rest;
    }

    bool route(Direction direction, Traveller &packet) const {
        Burst burst;
        Burst::Column<NextHop> hops;
        burst.add(&packet, reinterpret_cast<Ipv4Header *>(packet.bytes.data()),
                  packet.bytes.size());
        if (direction == requests)
            _routes.lookup(burst, hops);
        decrement_ttl(burst);
        return (packet.verdict = burst.verdict[0]) == Verdict::pass;
    }

    void judge_request(const Journey &journey) {
        const Tuple &flow = journey.flow;
        if (flow.destination == unrouted)
            return expect_dropped(journey, Verdict::no_route);
        if (journey.message.quoted) {
            if (!flow.ipv6 && !_model_nat.mappings.count(source_of(flow)))
                return expect_dropped(journey, Verdict::no_mapping);
            Tuple out = flow.ipv6 ? flow : with_source(flow, _model_nat.mappings[source_of(flow)]);
            if (out.destination == vip && !_model_lb.flows.count(out))
                return expect_dropped(journey, Verdict::no_flow);
            out.destination = out.destination == vip ? _model_lb.flows[out].first : out.destination;
            return expect_delivered(journey, out, requests);
        }
        const Traveller &first = journey.pieces[0];
        const Tuple offered = {
            first.get(12, 4),
            static_cast<uint16_t>(first.get(first.header() + (flow.protocol == 1 ? 4 : 0), 2)), 0,
            0, flow.protocol};
        ASSERT_TRUE(flow.ipv6 || ((offered.source == 0xcb007101 || offered.source == 0xcb007107) &&
                                  offered.source_port >= 3000 && offered.source_port < 3500));
        const uint8_t flags = journey.message.flags;
        _answerable.push_back(_model_lb.forward(_model_nat.outbound(flow, flags, now(), offered),
                                                flags, now(), flow.source % 256 % _cores));
        expect_delivered(journey, _answerable.back(), requests);
    }

    void judge_reply(const Journey &journey) {
        if (!journey.message.quoted)
            _model_lb.track_reply(journey.flow, journey.message.flags, now());
        const std::optional<Tuple> inside = _model_nat.inside_of(_model_lb.undo(journey.flow));
        if (!inside || !_model_nat.passes_filter(*inside))
            return expect_dropped(journey, inside ? Verdict::filtered : Verdict::no_mapping);
        if (!journey.message.quoted)
            _model_nat.update_inbound(*inside, journey.message.flags, now());
        expect_delivered(journey, *inside, replies);
    }

    void expect_dropped(const Journey &journey, Verdict reason) {
        ++outcomes[reason];
        for (const Traveller &piece : journey.pieces)
            ASSERT_EQ(piece.verdict, reason);
    }

    /// Every byte must be that of the same message built afresh, and so every checksum valid.
    void expect_delivered(const Journey &journey, const Tuple &flow, Direction direction) {
        ++outcomes[Verdict::pass];
        ipv6_delivered += flow.ipv6;
        const TestPacket whole = journey.message.build(flow, direction, journey.reporter, 1);
        const std::vector<TestPacket> expected = journey.message.pieces_of(
            whole, flow.ipv6 ? journey.identification : journey.pieces[0].get(4, 2));
        for (size_t i = 0; i < expected.size(); ++i) {
            ASSERT_LE(journey.pieces.at(i).verdict, Verdict::bypass);
            ASSERT_EQ(journey.pieces.at(i).bytes, expected[i].bytes);
        }
    }

    Random _random;
    unsigned _cores;
    bool _fuses;
    bool _is_plain = false;
    const RouteTable &_routes;
    ModelNapt _model_nat;
    ModelBalancer _model_lb;
    NaptConfig _napt_config;
    std::unique_ptr<Rig<Napt>> _nat;
    std::unique_ptr<Rig<Balancer>> _lb;
    unsigned _arrival_core = 0;
    std::vector<Tuple> _answerable; ///< requests as they left
    uint16_t _identification = 0;
};

TEST(Chain, AgreesWithTheModelOnOneToFourCoresUnderEachFilterFusedOrNot) {
    const RouteTable routes({{0, 0},
                             {unrouted, 32, 0, Route::nowhere},
                             {Ipv6Address{}, 0},
                             {ipv6_address(unrouted), 128, 0, Route::nowhere}});
    for (unsigned seed = 0; seed < 24; ++seed) {
        const bool fuses = seed >= 12;
        ChainTrial trial(routes, seed, fuses);
        for (int step = 0; step < 200; ++step) {
            trial.step();
            ASSERT_FALSE(HasFailure()) << "seed " << seed << ", step " << step;
        }
        EXPECT_GT(trial.outcomes[Verdict::pass], 2000);
        EXPECT_GT(trial.outcomes[Verdict::no_mapping], 50);
        EXPECT_GT(trial.ipv6_delivered, 700);
        EXPECT_EQ(trial.fused > 100, fuses) << trial.fused;
        EXPECT_EQ(trial.outcomes[Verdict::filtered] > 0, seed % 3 > 0);
    }
}

} // namespace
} // namespace nearslice
