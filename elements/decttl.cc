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

void DecTTL::push_burst(int, Burst &burst, Condition condition) {
    decrement_ttl(burst);
    emit(0, burst, condition);
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk)
EXPORT_ELEMENT(DecTTL)
ELEMENT_MT_SAFE(DecTTL)
