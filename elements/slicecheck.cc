#include "slicecheck.hh"

#include "sliceinfo.hh"
#include "summary/summary.hh"
#include "support/host.hh"

#include <click/args.hh>

CLICK_DECLS
using namespace nearslice;

int SliceCheck::configure(Vector<String> &conf, ErrorHandler *errh) {
    Element *pool = nullptr;
    bool has_offset = false;
    if (Args(conf, this, errh)
            .read_p("POOL", pool)
            .read("OFFSET", _offset)
            .read_status(has_offset)
            .complete() < 0)
        return -1;
    return report_errors(errh, [&] {
        _owner = pool ? &PoolOwner::of(pool) : nullptr;
        if (_owner && !has_offset)
            _offset = _owner->packet_offset();
    });
}

int SliceCheck::initialize(ErrorHandler *errh) {
    return report_errors(errh, [&] {
        const Placement placement = _owner ? _owner->pools().placement() : Placement::nearest;
        for (const unsigned cpu : thread_cpus())
            _tallies.emplace_back(SliceInfo::map(), cpu, placement);
    });
}

const unsigned char *SliceCheck::header(const Packet *packet) const {
    return (packet->has_mac_header() ? packet->mac_header() : packet->data()) + _offset;
}

Packet *SliceCheck::simple_action(Packet *packet) {
    _tallies[click_current_cpu_id()].count(header(packet));
    return packet;
}

PacketBatch *SliceCheck::simple_action_batch(PacketBatch *batch) {
    SliceTally &tally = _tallies[click_current_cpu_id()];
    for (const Packet *packet = batch->first(); packet; packet = packet->next())
        tally.count(header(packet));
    return batch;
}

SliceCounts SliceCheck::total() const {
    SliceCounts counts;
    for (const SliceTally &tally : _tallies)
        tally.add_to(counts);
    return counts;
}

void SliceCheck::add_handlers() {
    const Handlers<SliceCheck> handlers{this};
    handlers.read("count", [](SliceCheck &self) { return concat(self.total().headers); });
    handlers.read("placed", [](SliceCheck &self) { return concat(self.total().placed); });
    handlers.read("placed_fraction",
                  [](SliceCheck &self) { return concat(self.total().placed_fraction()); });
    handlers.read("per_slice", [](SliceCheck &self) { return join(self.total().per_slice); });
    handlers.read("summary", [](SliceCheck &self) { return summary_text(self.total()); });
    handlers.button("reset_counts", [](SliceCheck &self) {
        for (SliceTally &tally : self._tallies)
            tally.reset();
    });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk)
EXPORT_ELEMENT(SliceCheck)
ELEMENT_MT_SAFE(SliceCheck)
