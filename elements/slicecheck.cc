#include "slicecheck.hh"

#include "sliceinfo.hh"
#include "support/host.hh"

#include <click/args.hh>

CLICK_DECLS
using namespace nearslice;

int SliceCheck::configure(Vector<String> &conf, ErrorHandler *errh) {
    Element *pool = nullptr;
    if (Args(conf, this, errh)
            .read_p("POOL", pool)
            .read("OFFSET", _offset)
            .read_status(_has_offset)
            .complete() < 0)
        return -1;
    return report_errors(errh, [&] {
        _owners = pool ? std::vector<const PoolOwner *>{&PoolOwner::of(*pool)}
                       : elements_of_class<const PoolOwner>(router());
        if (_owners.size() == 1 && !_has_offset)
            _offset = _owners.front()->packet_offset();
    });
}

int SliceCheck::initialize(ErrorHandler *errh) {
    return report_errors(errh, [&] {
        const std::vector<SharedPool> &shared = SliceInfo::shared_pools();
        if (!shared.empty() && !_has_offset)
            _offset = shared.front().packet_offset;
        for (const unsigned cpu : thread_cpus())
            _counters.emplace_back(SliceInfo::map(), cpu, target_of(cpu, errh));
    });
}

const TargetSlices &SliceCheck::target_of(unsigned cpu, ErrorHandler *errh) {
    for (const PoolOwner *owner : _owners)
        if (owner->pools().serves(cpu))
            return owner->pools().target(cpu);
    for (const SharedPool &pool : SliceInfo::shared_pools())
        if (pool.cpu == cpu)
            return _own_targets.emplace_back(pool.slices);
    if (!SliceInfo::map().latencies().count(cpu)) {
        errh->warning("the primary process has not measured CPU %u, so no header counts as placed "
                      "there: name it in CacheDirector's CPUS",
                      cpu);
        return _own_targets.emplace_back(0);
    }
    return _own_targets.emplace_back(
        Placement{Placement::nearest}.slices(SliceInfo::map().order(cpu)));
}

const unsigned char *SliceCheck::header(const Packet *packet) const {
    return (packet->has_mac_header() ? packet->mac_header() : packet->data()) + _offset;
}

Packet *SliceCheck::simple_action(Packet *packet) {
    _counters[click_current_cpu_id()].count(header(packet));
    return packet;
}

PacketBatch *SliceCheck::simple_action_batch(PacketBatch *batch) {
    SliceCounter &counter = _counters[click_current_cpu_id()];
    for (const Packet *packet = batch->first(); packet; packet = packet->next())
        counter.count(header(packet));
    return batch;
}

SliceCounts SliceCheck::total() const {
    SliceCounts counts;
    for (const SliceCounter &counter : _counters)
        counter.add_to(counts);
    return counts;
}

void SliceCheck::add_handlers() {
    const Handlers<SliceCheck> handlers{this};
    handlers.read("count", [](SliceCheck &self) { return self.total().headers; });
    handlers.read("placed", [](SliceCheck &self) { return self.total().placed; });
    handlers.read("stale", [](SliceCheck &self) { return self.total().stale; });
    handlers.read("placed_fraction",
                  [](SliceCheck &self) { return self.total().placed_fraction(); });
    handlers.read("per_slice", [](SliceCheck &self) { return join(self.total().per_slice); });
    handlers.read("summary", [](SliceCheck &self) { return summary(self.total()); });
    handlers.button("reset_counts", [](SliceCheck &self) {
        for (SliceCounter &counter : self._counters)
            counter.reset();
    });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk)
EXPORT_ELEMENT(SliceCheck)
ELEMENT_MT_SAFE(SliceCheck)
