// Frames through the frame check, the NAPT and the balancer. Every packet must get a verdict, and
// only the balancer may change one of IPv6.
// A frame's first byte chooses its direction, the seconds before it, and whether to mend its
// header.
#include "balancer/balancer.hh"
#include "balancer/reply_matcher.hh"
#include "fuzz.hh"
#include "napt/napt.hh"
#include "net/forwarding.hh"

#include <deque>

namespace nearslice {

static void pass_frames(std::string_view input, FlowEngine &&engine, bool changes_ipv6) {
    ReplyMatcher matcher({net32(0xcb007101)});
    matcher.add_backends("2001:db8::2");
    std::deque<std::vector<uint8_t>> frames;
    size_t unjudged = 0;
    const auto count = [&](const Burst &burst) {
        for (unsigned i = 0; i < burst.size; ++i)
            unjudged -= burst.verdict[i] != Verdict::consumed;
    };
    uint64_t now_ms = 1000;
    while (!input.empty()) {
        std::vector<uint8_t> &frame = frames.emplace_back(take_piece(input));
        unsigned ip_at = ethernet_header_bytes;
        Verdict verdict = check_frame(frame.data(), frame.size(), ip_at);
        if (verdict == Verdict::ipv6)
            verdict = check_ipv6(reinterpret_cast<Ipv6Header *>(frame.data() + ip_at),
                                 frame.size() - ip_at);
        const bool sound = verdict == Verdict::pass;
        const bool has_header = frame.size() >= ip_at + sizeof(Ipv4Header);
        require(has_header || !sound);
        if (!has_header)
            continue;
        auto *ip = reinterpret_cast<Ipv4Header *>(&frame[ip_at]);
        if (frame[0] & 2 && ip->version() != 6) {
            ip->checksum = 0;
            ip->checksum = ~fold(sum_words(ip, sizeof(Ipv4Header)));
        }
        Burst burst;
        burst.add(&frame, ip, frame.size() - ip_at);
        const Direction direction = frame[0] & 1 || matcher.replies_in(burst) ? replies : requests;
        decrement_ttl(ip);
        const std::vector<uint8_t> before = frame;
        now_ms += uint64_t{1000} * (frame[0] >> 2);
        ++unjudged;
        engine.process(0, direction, burst, now_ms);
        require(changes_ipv6 || ip->version() != 6 || frame == before);
        count(burst);
        engine.release(0, direction, now_ms, count);
        engine.expire(0, now_ms);
    }
    require(unjudged == engine.held());
}

static void fuzz_packets(std::string_view input) {
    NaptConfig napt;
    napt.addresses = {net32(0xcb007101)};
    napt.capacity = 8;
    napt.set_ports("1024-1029"); // quick to set up, and to use up
    napt.seed = 1;
    pass_frames(input, Napt(napt, {{}}), false);
    BalancerConfig balancer;
    balancer.backends = {{0xc6336401}, {0xc6336402}, Backend::parse("2001:db8::2")};
    balancer.capacity = 8;
    balancer.takes_replies = true;
    pass_frames(input, Balancer(balancer, {{}}), true);
}

} // namespace nearslice

FUZZ_TARGET(fuzz_packets)
