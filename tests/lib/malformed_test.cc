// Cut and damaged packets, each in a buffer of exactly its size, so that a sanitizer sees any
// overrun.
#include "balancer/balancer.hh"
#include "base/statistics.hh"
#include "napt/napt.hh"
#include "net/forwarding.hh"
#include "packets.hh"
#include "trace/link_layer.hh"

#include <filesystem>
#include <map>

namespace nearslice {
namespace {

class Gauntlet {
public:
    /// Every packet must end with a verdict, and one that the frame check refuses must be at fault.
    void run(const Bytes &frame) {
        const Bytes exact(frame.begin(), frame.end());
        unsigned ip_at = ethernet_header_bytes;
        const Verdict checked = check_frame(exact.data(), exact.size(), ip_at);
        ++verdicts[checked];
        if (exact.size() < ip_at + 20) {
            ASSERT_NE(checked, Verdict::pass);
            return;
        }
        const TestPacket packet(Bytes(exact.begin() + ip_at, exact.end()));
        if (checked != Verdict::ipv6 && checked != Verdict::not_ip) {
            ASSERT_EQ(checked == Verdict::pass, packet.bytes[0] >> 4 == 4 &&
                                                    packet.header() >= 20 &&
                                                    packet.header() <= packet.get(2, 2) &&
                                                    packet.get(2, 2) <= packet.bytes.size() &&
                                                    packet.sum(0, packet.header()) == 0xffff);
        }
        // Users may put the engines behind no check at all.
        for (const Direction direction : {requests, replies}) {
            _nat.send(direction, packet, _random.below(3));
            _lb.send(direction, packet, _random.below(3));
        }
        if (_nat.sent.size() > 2000)
            settle();
    }

    void damage(const Bytes &frame, int times) {
        for (; times > 0; --times) {
            Bytes copy = frame;
            for (unsigned bytes = _random.below(3); bytes > 0 && !copy.empty(); --bytes)
                copy[_random.below(std::min<size_t>(copy.size(), 112))] ^=
                    _random.below(2) ? 1 << _random.below(8) : _random.below(256);
            copy.resize(_random.below(2) ? copy.size()
                                         : _random.below(std::min<size_t>(copy.size(), 140) + 1));
            run(copy);
        }
    }

    void settle() {
        _nat.wait(3);
        _lb.wait(3);
        for (std::deque<Traveller> *sent : {&_nat.sent, &_lb.sent})
            for (; !sent->empty(); sent->pop_front())
                ++verdicts[sent->front().verdict];
        EXPECT_EQ(verdicts[Verdict::consumed] + verdicts[Verdict::handover], 0);
    }

    std::map<Verdict, int> verdicts;

private:
    static NaptConfig napt() {
        NaptConfig config;
        config.addresses = {net32(9)};
        config.capacity = 500;
        return config;
    }

    Random _random{1};
    Rig<Napt> _nat{napt(), 3};
    Rig<Balancer> _lb{
        BalancerConfig{{{1}, {2}, {ipv6_address(1)}}, Policy::maglev, {}, false, 500, {}, true}, 3};
};

TEST(Malformed, PacketsOfEveryKindAreCounted) {
    const TestPacket udp({1, 1, 9, 9}, Bytes(40, 1));
    const TestPacket tcp({1, 1, 9, 9, 6}, {}, 2);
    Gauntlet gauntlet;
    for (const TestPacket &packet :
         {udp, tcp, icmp(1, 9, 8, 1, {}), icmp_error(5, udp, 8), icmp_error(5, tcp, 60),
          fragments_of(udp, 1)[0], fragments_of(udp, 1)[1]}) {
        Bytes frame = packet.frame();
        gauntlet.damage(frame, 3000);
        frame.insert(frame.begin() + 12, {0x88, 0xa8, 0, 1, 0x81, 0, 0, 2});
        gauntlet.damage(frame, 500);
    }
    const TestPacket udp6 = as_ipv6(udp, 1);
    for (const TestPacket &packet :
         {udp6, as_ipv6(tcp), as_ipv6(icmp(1, 9, 8, 1, {})), icmpv6_error(5, udp6, 8),
          ipv6_fragments_of(udp6, 1)[0], ipv6_fragments_of(udp6, 1)[1]}) {
        Bytes frame = packet.frame();
        store(&frame[12], net16(0x86dd));
        gauntlet.damage(frame, 1000);
    }
    // With a right ICMP checksum, so that the damage is reached.
    Random random(2);
    for (int trial = 0; trial < 5000; ++trial) {
        TestPacket quote = trial % 2 ? tcp : icmp(1, 9, 8, 1, {});
        quote.bytes[random.below(quote.bytes.size())] = random.below(256);
        if (quote.header() <= quote.bytes.size())
            seal_header(quote);
        gauntlet.run(
            icmp(5, 1, 3, 0, Bytes(quote.bytes.begin(), quote.bytes.end() - random.below(20)))
                .frame());
    }
    gauntlet.settle();
    for (const Verdict reason :
         {Verdict::not_ip, Verdict::bad_ip_header, Verdict::truncated,
          Verdict::unsupported_protocol, Verdict::bad_icmp_error, Verdict::orphan_fragment})
        EXPECT_GT(gauntlet.verdicts[reason], 0) << static_cast<int>(reason);
}

TEST(Malformed, FramesOfThePublicCapturesAreCounted) {
    const std::string folder = concat(getenv("NEARSLICE_DATA") ?: "absent", "/captures");
    if (!std::filesystem::exists(folder))
        GTEST_SKIP() << "no public data";
    Gauntlet gauntlet;
    for (const auto &file : std::filesystem::directory_iterator(folder)) {
        if (file.path().filename().string().find(".pcap") == std::string::npos)
            continue;
        CaptureReader reader(file.path());
        Bytes buffer(70'000);
        for (Record record{}; reader.next(record);)
            if (const std::optional<FrameSize> size =
                    to_ethernet(record, buffer.data(), buffer.size())) {
                const Bytes frame(buffer.begin(), buffer.begin() + size->captured);
                gauntlet.run(frame);
                gauntlet.damage(frame, 1);
            }
    }
    gauntlet.settle();
    EXPECT_GT(gauntlet.verdicts[Verdict::pass], 10'000);
}

} // namespace
} // namespace nearslice
