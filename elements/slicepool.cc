#include "slicepool.hh"

#include "support/host.hh"

#include "support/click_compat.hh"

#include <click/args.hh>
#include <click/dpdkdevice.hh>

CLICK_DECLS
using namespace nearslice;

SlicePool::~SlicePool() {
    if (!_name) // otherwise whoever has looked it up may still allocate from it
        retire();
}

int SlicePool::configure(Vector<String> &conf, ErrorHandler *errh) {
    _thread = home_thread_id();
    Args args(conf, this, errh);
    if (finish_configure(args.read("THREAD", _thread).read("NAME", WordArg(), _name), errh) < 0)
        return -1;
    if (static_cast<unsigned>(_thread) >= click_max_cpu_ids())
        return errh->error(
            "THREAD %d does not exist: Click has threads 0 to %u; give DPDK more cores", _thread,
            click_max_cpu_ids() - 1);
    if (_name.starts_with(DPDKDevice::MEMPOOL_PREFIX))
        return errh->error(
            "FastClick keeps names that start with %s for itself: choose another NAME",
            DPDKDevice::MEMPOOL_PREFIX.c_str());
    return 0;
}

int SlicePool::initialize(ErrorHandler *errh) {
    return report_errors(errh, [&] {
        constexpr size_t spare_mbufs = 1024;
        _cpu = thread_cpus()[_thread];
        _request.why_unwatched = "no device receives into this pool";
        build_pools({{_cpu, spare_mbufs}}, from_click(_name), errh);
        if (_request.placement.kind == Placement::automatic)
            errh->message("keeping the stock layout, as %s: PLACEMENT nearest would place it",
                          pools().reason().c_str());
    });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk)
EXPORT_ELEMENT(SlicePool)
ELEMENT_MT_SAFE(SlicePool)
