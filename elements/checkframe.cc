#include "checkframe.hh"

#include "net/forwarding.hh"
#include "support/host.hh"

#include <click/args.hh>
#include <utility>

CLICK_DECLS
using namespace nearslice;

namespace {

/// Makes a sound IPv4 frame packet `i` of the burst.
[[gnu::always_inline]] inline Verdict check_and_annotate(Packet *packet, Burst &burst, unsigned i) {
    unsigned ip_at = 0;
    const unsigned length = packet->length();
    const Verdict verdict = check_frame(packet->data(), length, ip_at);
    if (likely(verdict == Verdict::pass)) {
        auto *ip = reinterpret_cast<Ipv4Header *>(const_cast<uint8_t *>(packet->data() + ip_at));
        const IPAddress destination(ip->destination);
        const unsigned bytes = ip->total_bytes();
        packet->set_network_header(packet->data() + ip_at, ip->header_bytes());
        packet->set_dst_ip_anno(destination);
        if (const unsigned padding = length - ip_at - bytes)
            packet->take(padding);
        burst.ip[i] = ip;
        burst.bytes[i] = bytes;
    }
    return verdict;
}

Verdict check_and_annotate_ipv6(Packet *packet, Burst &burst, unsigned i) {
    const unsigned ip_at = ether_payload(packet->data(), packet->length()).offset;
    const unsigned bytes = packet->length() - ip_at;
    const auto *ip = reinterpret_cast<const Ipv6Header *>(packet->data() + ip_at);
    const Verdict verdict = check_ipv6(ip, bytes);
    if (verdict == Verdict::pass) {
        packet->set_network_header(packet->data() + ip_at, sizeof *ip);
        annotate_ipv6_destination(packet, ip->destination);
        packet->take(bytes - ip->total_bytes());
        burst.ip[i] = header_of(packet);
        burst.bytes[i] = ip->total_bytes();
    }
    return verdict;
}

} // namespace

CheckFrame::~CheckFrame() {
    retire_pool(std::move(_jumbo_pool));
}

int CheckFrame::configure(Vector<String> &conf, ErrorHandler *errh) {
    constexpr unsigned max_bytes = UINT16_MAX - RTE_PKTMBUF_HEADROOM;
    _bypass = noutputs() == 2;
    String ipv6 = "false";
    if (Args(conf, this, errh)
            .read("IPV6", WordArg(), ipv6)
            .read("BYPASS", _bypass)
            .read("JUMBO", _jumbo_bytes)
            .complete() < 0)
        return -1;
    _carries_ipv6 = !_bypass;
    if (ipv6.lower() != "auto" && !BoolArg().parse(ipv6.lower(), _carries_ipv6))
        return errh->error("IPV6 %<%s%> is no choice: give true, false or auto", ipv6.c_str());
    if (_bypass && noutputs() < 2)
        return errh->error("BYPASS sends frames to output 1: connect it");
    if (_jumbo_bytes > max_bytes)
        return errh->error("JUMBO %u does not fit an mbuf: give at most %u", _jumbo_bytes,
                           max_bytes);
    divert(bit(Verdict::bypass), 1);
    return 0;
}

int CheckFrame::initialize(ErrorHandler *errh) {
    constexpr unsigned buffers = 512;
    ChainElement::initialize(errh);
    return report_errors(errh, [&] {
        if (!has_dpdk() || _jumbo_bytes == 0)
            return;
        MbufFormat format = host_mbuf_format();
        format.data_room = RTE_PKTMBUF_HEADROOM + _jumbo_bytes;
        format.cache_mbufs = 0;
        free_retired_pools();
        _jumbo_pool = make_dpdk_pool(format, buffers, SOCKET_ID_ANY);
    });
}

void CheckFrame::push_batch(int, PacketBatch *batch) {
    for (Packet *next = batch->first(); next;) {
        Burst burst;
        Condition condition = Condition::linked;
        unsigned size = 0;
        for (; next && size < Burst::capacity; ++size) {
            Packet *packet = next;
            next = packet->next();
            burst.handle[size] = packet;
            if (unlikely(packet->shared()))
                condition = Condition::raw;
            if (const Verdict verdict = check_and_annotate(packet, burst, size);
                unlikely(verdict != Verdict::pass)) {
                burst.set_verdict(size, slow_path(burst, size, verdict));
                if (burst.handle[size] != packet)
                    condition = rearranged(condition);
            }
        }
        if (burst.exceptions & bit(Verdict::bypass))
            condition = Condition::raw;
        burst.size = size;
        emit(0, burst, condition);
    }
}

/// Takes a frame that is no sound IPv4. It may be only the start of a chain, and is then replaced
/// by the whole.
[[gnu::noinline]] Verdict CheckFrame::slow_path(Burst &burst, unsigned i, Verdict verdict) {
    Packet *packet = packet_of(burst, i);
    const auto with_ipv6 = [&](Verdict so_far) {
        return so_far == Verdict::ipv6 && _carries_ipv6 ? check_and_annotate_ipv6(packet, burst, i)
                                                        : so_far;
    };
    if ((verdict = with_ipv6(verdict)) == Verdict::pass)
        return verdict;
    if (const rte_mbuf *chain = mbuf_of(packet);
        chain && chain->nb_segs > 1 && (verdict == Verdict::bad_ip_header || _bypass)) {
        if (!_jumbo_pool || chain->pkt_len > _jumbo_bytes)
            return Verdict::too_long;
        rte_mbuf *copy = rte_pktmbuf_copy(chain, _jumbo_pool.get(), 0, UINT32_MAX);
        Packet *whole = copy ? wrap_mbuf(copy) : nullptr;
        if (!whole) {
            rte_pktmbuf_free(copy);
            return Verdict::no_buffer;
        }
        whole->copy_annotations(packet);
        whole->set_mac_header(whole->data());
        std::exchange(packet, whole)->kill();
        burst.handle[i] = packet;
        verdict = with_ipv6(check_and_annotate(packet, burst, i));
    }
    return _bypass && (verdict == Verdict::ipv6 || verdict == Verdict::not_ip) ? Verdict::bypass
                                                                               : verdict;
}

void CheckFrame::add_handlers() {
    ChainElement::add_handlers();
    Handlers<CheckFrame>{this}.read("bypassed",
                                    [](CheckFrame &self) { return self.total()[Verdict::bypass]; });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk)
EXPORT_ELEMENT(CheckFrame)
ELEMENT_MT_SAFE(CheckFrame)
