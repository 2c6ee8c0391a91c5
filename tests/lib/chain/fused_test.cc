// The fused engine beside the separate ones, which the model test holds to the RFCs.
#include "base/statistics.hh"
#include "chain/detour.hh"
#include "chain/fused_engine.hh"
#include "net/forwarding.hh"
#include "packets.hh"

namespace nearslice {
namespace {

constexpr uint32_t first_backend = 101;

NaptConfig chain_napt_config() {
    NaptConfig config;
    config.add_addresses("203.0.113.1-203.0.113.3");
    config.capacity = 1000;
    config.seed = 1;
    return config;
}

BalancerConfig balancer_config() {
    BalancerConfig config;
    config.backends = {{first_backend}, {first_backend + 1}, {first_backend + 2}};
    config.takes_replies = true;
    config.capacity = 1000;
    return config;
}

struct Chain {
    explicit Chain(unsigned cores)
        : nat(chain_napt_config(), cores), lb(balancer_config(), cores),
          handover(cores, [](unsigned) {}),
          engine(routes, nat.engine, lb.engine, cores > 1 ? &handover : nullptr) {}

    /// Returns the packets as they leave, and an empty one for each that was dropped.
    std::vector<Bytes> carry(Direction direction, unsigned core,
                             const std::vector<TestPacket> &packets, bool fuses) {
        std::deque<Traveller> travellers(packets.begin(), packets.end());
        Travellers all;
        for (Traveller &one : travellers)
            all.push_back(&one);
        Burst burst = burst_of(all);
        Positions left = burst.all();
        if (direction == requests && fuses)
            left = engine.forward(core, burst, nat.now_ms);
        fused += burst.size - __builtin_popcountll(left);
        take_step_by_step(direction, core, burst.select(left));
        engine.note_handovers(core);
        std::vector<Bytes> out;
        out.reserve(packets.size());
        for (const Traveller &one : travellers)
            out.push_back(one.verdict == Verdict::pass ? one.bytes : Bytes());
        return out;
    }

    void take_step_by_step(Direction direction, unsigned core, Burst burst) {
        Burst::Column<NextHop> hops;
        if (direction == requests)
            routes.lookup(burst, hops);
        decrement_ttl(burst);
        Travellers routed;
        for (unsigned i = 0; i < burst.size; ++i)
            if (auto *one = static_cast<Traveller *>(burst.handle[i]);
                (one->verdict = burst.verdict[i]) == Verdict::pass)
                routed.push_back(one);
        const std::array<FlowEngine *, 2> engines = {&nat.engine, &lb.engine};
        const std::vector<Travellers> between =
            drive(*engines[direction], nat.cores, core, direction, routed, nat.now_ms);
        for (unsigned owner = 0; owner < nat.cores; ++owner)
            drive(*engines[1 - direction], nat.cores, owner, direction, between[owner], nat.now_ms);
    }

    std::string tables_after(unsigned seconds) {
        nat.wait(seconds);
        lb.wait(seconds);
        return nat.engine.table(nat.now_ms) + lb.engine.table(lb.now_ms);
    }

    RouteTable routes{{{0, 0}}, 16};
    Rig<Napt> nat;
    Rig<Balancer> lb;
    Handover handover;
    FusedEngine engine;
    unsigned fused = 0;
};

/// Each server has a port of its own. Flows whose replies look alike would take them over from each
/// other at moments that depend on the cores.
Tuple random_flow(Random &random) {
    const uint32_t server = random.between(7, 9);
    return {0x0a000000 + random.between(1, 6), static_cast<uint16_t>(5000 + server), server, 80,
            static_cast<uint8_t>(random.below(2) ? 6 : 17)};
}

TestPacket random_packet(Random &random, const Tuple &flow) {
    const uint8_t flags = random.below(30) ? 16 : std::array{2, 17, 4, 18}[random.below(4)];
    const Bytes payload(random.below(9), random.below(256));
    const unsigned option_words = random.below(200) == 0;
    TestPacket packet = flow.protocol == 6 ? with_flags(flow, flags, payload, option_words)
                                           : TestPacket(flow, payload, option_words);
    if (flow.protocol == 17 && random.below(10) == 0)
        packet.put(packet.checksum_at(), 2, 0);
    packet.bytes[8] = random.below(20) ? 64 : random.below(3);
    seal_header(packet);
    return packet;
}

TEST(FusedEngine, LeavesTheSameBytesAndTablesWhileRoutesAndBackendsChange) {
    for (const unsigned cores : {1, 2, 3}) {
        Random random(cores);
        Chain fused(cores);
        Chain separate(cores);
        std::vector<Tuple> answerable;
        unsigned requested = 0;
        for (int step = 0; step < 1200; ++step) {
            const unsigned event = random.below(40);
            const uint32_t backend = first_backend + random.below(3);
            const Route route = {random.between(8, 9), 32, 0,
                                 random.below(3) ? uint16_t{0} : Route::nowhere};
            for (Chain *chain : {&fused, &separate})
                if (event == 0)
                    chain->routes.add(route, true);
                else if (event < 4)
                    chain->lb.engine.add_backend({backend});
                else if (event < 6 &&
                         chain->lb.engine.backends()[backend - first_backend].backend.state ==
                             Backend::active)
                    chain->lb.engine.set_backend_state(backend, event == 4 ? Backend::removed
                                                                           : Backend::draining);

            const Direction direction = answerable.empty() || random.below(4) ? requests : replies;
            std::vector<TestPacket> packets;
            for (unsigned left = random.between(1, 40); left > 0; --left)
                packets.push_back(
                    random_packet(random, direction == replies
                                              ? answerable[random.below(answerable.size())].reply()
                                              : random_flow(random)));
            const unsigned core = random.below(cores);
            const std::vector<Bytes> out = separate.carry(direction, core, packets, false);
            ASSERT_EQ(fused.carry(direction, core, packets, true), out) << cores << ", " << step;
            if (direction == requests) {
                requested += packets.size();
                answerable.clear();
                for (const Bytes &one : out)
                    if (!one.empty())
                        answerable.push_back(TestPacket(one).tuple());
            }
            if (random.below(12) == 0) {
                const unsigned seconds = std::array{0, 1, 1, 2, 250, 310}[random.below(6)];
                ASSERT_EQ(fused.tables_after(seconds), separate.tables_after(seconds))
                    << cores << ", " << step;
            }
        }
        EXPECT_GT(fused.fused, requested / 3);
    }
}

TEST(FusedEngine, APacketDoesNotOvertakeOneOfItsFlowThatWasHandedOver) {
    const Tuple flow = {0x0a000001, 5000, 8, 80, 17}; // of core 1
    const TestPacket packet(flow);
    Chain chain(2);
    const auto is_fused_on_core_0 = [&](const TestPacket &sent) {
        Traveller traveller(sent);
        Burst burst = burst_of({&traveller});
        const bool fused = chain.engine.forward(0, burst, chain.nat.now_ms) == 0;
        burst.set_verdict(0, Verdict::handover);
        burst.owner[0] = 1;
        if (!fused)
            chain.handover.send(requests, burst);
        chain.engine.note_handovers(0);
        return fused;
    };
    for (const TestPacket &first :
         {packet, TestPacket(flow, {}, 1), fragments_of(TestPacket(flow, Bytes(99)), 7).back()}) {
        EXPECT_FALSE(is_fused_on_core_0(first));
        Burst::Column<void *> handles;
        ASSERT_EQ(chain.handover.receive(1, requests, handles), 1U);
        chain.carry(requests, 1, {packet}, false);
        EXPECT_FALSE(
            is_fused_on_core_0(packet)); // core 1 knows the flow, and has yet to send it on
        ASSERT_EQ(chain.handover.receive(1, requests, handles), 1U);
        chain.handover.keep_polling(1, true);
        EXPECT_TRUE(is_fused_on_core_0(packet));
    }
}

TEST(FusedEngine, PacketsAreHandedOverWhileTheirOwnerIsBehindWithItsMailbox) {
    const TestPacket fin = with_flags({0x0a000001, 5000, 8, 80, 6}, 17);
    Chain chain(2);
    for (int sent = 0; sent < 1200; ++sent)
        chain.carry(requests, 0, {fin}, true);
    EXPECT_GT(chain.fused, 1000U);
    EXPECT_LT(chain.fused, 1199U); // the first is handed over too
}

TEST(Detour, KeepsTheOrderOfWhatComesBackAndSendsReleasedPacketsAfterIt) {
    Random random(3);
    std::array<char, 100> names{};
    for (int trial = 0; trial < 500; ++trial) {
        Burst whole;
        for (unsigned i = 0, size = random.between(1, 64); i < size; ++i)
            whole.add(&names[i], nullptr, 0);
        const Positions leaving = (random.next() | 1) & whole.all();
        const Positions dropped = leaving & random.next() & (trial % 2 ? random.next() : ~0ULL);
        std::vector<void *> expected;
        for_each_position(whole.all() & ~dropped,
                          [&](unsigned i) { expected.push_back(&names[i]); });
        expected.push_back(&names.back());

        Detour detour;
        std::vector<void *> sent;
        const auto send = [&](Burst &burst) {
            sent.insert(sent.end(), burst.handle.begin(), burst.handle.begin() + burst.size);
        };
        const auto lead = [&](Burst &part) {
            Burst back;
            for (unsigned i = 0; i < part.size; ++i)
                if (!(dropped & position(static_cast<char *>(part.handle[i]) - names.data())))
                    back.add(part.handle[i], nullptr, 0);
            if (back.size > 0)
                detour.rejoin(back, send);
            Burst released;
            released.add(&names.back(), nullptr, 0);
            detour.rejoin(released, send);
        };
        detour.take(whole, leaving, lead, send);
        ASSERT_EQ(sent, expected) << trial;
    }
}

} // namespace
} // namespace nearslice
