// Frames through the frame check, the NAPT and the balancer. Every packet must get a verdict.
// A frame's first byte chooses its direction, the seconds before it, and whether to mend its
// header.
#include "balancer/balancer.hh"
#include "fuzz.hh"
#include "napt/napt.hh"
#include "net/forwarding.hh"

#include <deque>

namespace nearslice {

static void pass_frames(std::string_view input, FlowEngine &&engine) {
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
        const bool sound = check_frame(frame.data(), frame.size(), ip_at) == Verdict::pass;
        const bool has_header = frame.size() >= ip_at + sizeof(Ipv4Header);
        require(has_header || !sound);
        if (!has_header)
            continue;
        auto *ip = reinterpret_cast<Ipv4Header *>(&frame[ip_at]);
        if (frame[0] & 2) {
            ip->checksum = 0;
            ip->checksum = ~fold(sum_words(ip, sizeof(Ipv4Header)));
        }
        const Direction direction = frame[0] & 1 ? replies : requests;
        now_ms += uint64_t{1000} * (frame[0] >> 2);
        Burst burst;
        burst.add(&frame, ip, frame.size() - ip_at);
        ++unjudged;
        engine.process(0, direction, burst, now_ms);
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
    pass_frames(input, Napt(napt, {{}}));
    BalancerConfig balancer;
    balancer.backends = {{net32(0xc6336401)}, {net32(0xc6336402)}};
    balancer.capacity = 8;
    balancer.takes_replies = true;
    pass_frames(input, Balancer(balancer, {{}}));
}

} // namespace nearslice

FUZZ_TARGET(fuzz_packets)
