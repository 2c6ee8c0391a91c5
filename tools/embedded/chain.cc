#include "embedded/chain.hh"

#include "base/clock.hh"
#include "chain/ip_steps.hh"

#include <rte_mbuf.h>
#include <utility>

namespace nearslice {
namespace {

constexpr uint32_t public_address = net32(0xcb007101); // 203.0.113.1
constexpr uint32_t first_backend = net32(0xc6336401);  // 198.51.100.1
constexpr uint32_t second_backend = net32(0xc6336402);

NaptConfig napt_config() {
    NaptConfig config;
    config.address = public_address;
    return config;
}

BalancerConfig balancer_config() {
    BalancerConfig config;
    config.backends = {first_backend, second_backend};
    config.takes_replies = true;
    return config;
}

struct MbufBurst : Burst {
    Column<rte_mbuf *> mbuf;

    void add(rte_mbuf *packet, Ipv4Header *header) {
        mbuf[size] = packet;
        ip[size] = header;
        bytes[size++] = header->total_bytes();
    }

    /// Acts on an engine's verdicts.
    void drop_rejected(Verdicts &verdicts) {
        const unsigned before = std::exchange(size, 0);
        for (unsigned i = 0; i < before; ++i)
            if (verdict[i] == Drop::none) {
                add(mbuf[i], ip[i]);
            } else {
                ++verdicts[verdict[i]];
                rte_pktmbuf_free(mbuf[i]);
            }
    }
};

} // namespace

RouterNaptLb::RouterNaptLb(const std::vector<Route> &routes)
    : _routes(routes), _napt(napt_config(), 1), _balancer(balancer_config(), 1) {}

unsigned RouterNaptLb::process(rte_mbuf **mbufs, unsigned count, Verdicts &verdicts) {
    MbufBurst requests;
    MbufBurst replies;
    for (unsigned i = 0; i < count; ++i) {
        rte_mbuf *mbuf = mbufs[i];
        auto *frame = rte_pktmbuf_mtod(mbuf, uint8_t *);
        if (const Drop verdict = check_frame(frame, mbuf->data_len); verdict != Drop::none) {
            ++verdicts[verdict];
            rte_pktmbuf_free(mbuf);
            continue;
        }
        auto *ip = reinterpret_cast<Ipv4Header *>(frame + ethernet_header_bytes);
        mbuf->pkt_len = mbuf->data_len = ethernet_header_bytes + ip->total_bytes(); // no padding
        (ip->destination == public_address ? replies : requests).add(mbuf, ip);
    }

    const uint32_t now = coarse_seconds();
    if (replies.size > 0) {
        decrement_ttl(replies);
        replies.drop_rejected(verdicts);
        _balancer.reverse(0, replies);
        replies.drop_rejected(verdicts);
        _napt.inbound(replies, now);
        replies.drop_rejected(verdicts);
    }

    Burst::Column<NextHop> hops;
    _routes.lookup(requests, hops);
    requests.drop_rejected(verdicts);
    decrement_ttl(requests);
    requests.drop_rejected(verdicts);
    _napt.outbound(0, requests, now);
    requests.drop_rejected(verdicts);
    _balancer.forward(0, requests, now);
    requests.drop_rejected(verdicts);

    std::copy_n(requests.mbuf.begin(), requests.size,
                std::copy_n(replies.mbuf.begin(), replies.size, mbufs));
    return replies.size + requests.size;
}

} // namespace nearslice
