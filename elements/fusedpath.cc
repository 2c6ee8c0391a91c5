#include "fusedpath.hh"

#include "base/clock.hh"
#include "decttl.hh"
#include "flowbalancer.hh"
#include "napt.hh"
#include "routelookup.hh"

#include <click/args.hh>
#include <click/master.hh>

CLICK_DECLS
using namespace nearslice;

namespace {

/// Returns the element behind an output if it is a `Next`, and the output leads to its `input`. It
/// looks past the Stopwatch that `nearslice run --per-element` puts on each connection.
template <typename Next>
Next *behind(Element *element, int output = 0, int input = 0) {
    if (!element)
        return nullptr;
    Element *next = element->output(output).element();
    if (next->cast("Stopwatch"))
        return behind<Next>(next, 0, input);
    return element->output(output).port() == input ? dynamic_cast<Next *>(next) : nullptr;
}

} // namespace

int FusedPath::configure(Vector<String> &conf, ErrorHandler *errh) {
    return Args(conf, this, errh).read("ACTIVE", _active).complete();
}

int FusedPath::initialize(ErrorHandler *errh) {
    auto *router = behind<RouteLookup>(this, 1);
    auto *ttl = behind<DecTTL>(router);
    auto *napt = behind<NAPT>(ttl);
    auto *balancer = behind<FlowBalancer>(napt);
    _core_by_thread.assign(master()->nthreads(), -1);
    if (!_active)
        return BurstElement::initialize(errh);
    if (behind<FusedPath>(balancer, 0, 1) != this) {
        errh->warning("nothing is fused: lead output 1 straight through RouteLookup, DecTTL, NAPT "
                      "and FlowBalancer to input 1, or give ACTIVE false");
    } else if (napt->core_by_thread() != balancer->core_by_thread()) {
        errh->warning(
            "nothing is fused: let the same threads reach %s and %s, or give ACTIVE false",
            napt->name().c_str(), balancer->name().c_str());
    } else {
        _engine.emplace(router->table(), napt->engine(), balancer->engine(), napt->handover());
        _core_by_thread = napt->core_by_thread();
        _row = {this, router, ttl, napt, balancer};
    }
    return BurstElement::initialize(errh);
}

void FusedPath::push_burst(int port, Burst &burst, Condition condition) {
    const auto send_rejoined = [&](Burst &all) { send(0, all, Condition::unlinked); };
    if (port == 1)
        return _detour->is_taken() ? _detour->rejoin(burst, send_rejoined)
                                   : send(0, burst, condition);
    const int core = _core_by_thread[click_current_cpu_id()];
    if (core < 0)
        return send(1, burst, condition);

    const Positions left = _engine->forward(core, burst, coarse_ms());
    for (unsigned i = 0, size = burst.size; i < size; ++i) // the router annotates those left anew
        packet_of(burst, i)->set_dst_ip_anno(IPAddress(burst.ip[i]->destination));
    const unsigned finished = burst.size - __builtin_popcountll(left);
    for (ChainElement *element : _row)
        element->verdicts()[Verdict::pass] += finished;
    if (left == 0)
        return send(0, burst, condition);
    if (finished > 0)
        condition = Condition::unlinked;
    _detour->take(
        burst, left,
        [&](Burst &rest) {
            send(1, rest, condition);
            _engine->note_handovers(core);
        },
        send_rejoined);
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk)
EXPORT_ELEMENT(FusedPath)
ELEMENT_MT_SAFE(FusedPath)
