#include "decttl.hh"

#include "net/forwarding.hh"

#include <click/args.hh>

CLICK_DECLS
using namespace nearslice;

int DecTTL::configure(Vector<String> &conf, ErrorHandler *errh) {
    if (noutputs() == 2)
        divert(bit(Verdict::ttl_expired), 1);
    return Args(conf, this, errh).complete();
}

void DecTTL::push_batch(int, PacketBatch *batch) {
    PacketBatch *rest =
        pass_while(0, batch, [](Ipv4Header *ip) { return decrement_ttl(ip) == Verdict::pass; });
    if (likely(!rest))
        return;
    for_each_burst<true>(rest, [&](Burst &burst, Links links) {
        decrement_ttl(burst);
        emit(0, burst, links);
    });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk)
EXPORT_ELEMENT(DecTTL)
ELEMENT_MT_SAFE(DecTTL)
