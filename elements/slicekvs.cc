#include "slicekvs.hh"

#include "base/clock.hh"
#include "base/statistics.hh"
#include "base/text.hh"
#include "kvs/workload.hh"
#include "sliceinfo.hh"
#include "support/host.hh"

#include <click/args.hh>
#include <click/bitvector.hh>
#include <click/master.hh>
#include <mutex>

CLICK_DECLS
using namespace nearslice;

int SliceKVS::configure(Vector<String> &conf, ErrorHandler *errh) {
    constexpr uint32_t usual_items = 65536;
    uint32_t capacity = 0;
    bool has_capacity = false;
    uint32_t value_bytes = line_bytes;
    uint32_t fill = 0;
    String placement = "auto";
    String hot_size = "2M";
    if (Args(conf, this, errh)
            .read("CAPACITY", capacity)
            .read_status(has_capacity)
            .read("VALUE_SIZE", value_bytes)
            .read("FILL", fill)
            .read("PLACEMENT", AnyArg(), placement)
            .read("HOT_SIZE", AnyArg(), hot_size)
            .read("THREAD", BoundedIntArg(0, master()->nthreads() - 1), _thread)
            .complete() < 0)
        return -1;
    return report_errors(errh, [&] {
        _placement = Placement::parse(from_click(cp_unquote(placement)));
        _hot_bytes = parse_bytes(from_click(cp_unquote(hot_size)));
        if (_hot_bytes < page_bytes || _hot_bytes > llc_bytes())
            throw InputError("HOT_SIZE ", hot_size.c_str(), " is out of range: give 4K to ",
                             llc_bytes() >> 10, "K, the last-level cache's size");
        require_dpdk();
        _store.emplace(has_capacity ? capacity
                       : fill       ? fill
                                    : usual_items,
                       value_bytes, random_seed());
        fill_store(*_store, fill, value_bytes);
    });
}

int SliceKVS::initialize(ErrorHandler *errh) {
    const Bitvector threads = get_passing_threads();
    for (int thread = 0; _thread < 0 && thread < threads.size(); ++thread)
        if (threads[thread])
            _thread = thread;
    _thread = std::max(_thread, 0);
    BurstElement::initialize(errh);
    return report_errors(errh, [&] {
        place(_placement);
        if (!_hot && _placement.kind != Placement::stock)
            errh->message("no item will move: %s", SliceInfo::map().slices()
                                                       ? "no placement measured faster than stock"
                                                       : "this machine shows no slices");
    });
}

void SliceKVS::place(Placement placement) {
    std::unique_ptr<HotArea> hot;
    if (placement.kind != Placement::stock && SliceInfo::map().slices())
        hot = std::make_unique<HotArea>(SliceInfo::map(), thread_cpus()[_thread], _hot_bytes,
                                        placement);
    if (hot && hot->lines.empty())
        hot.reset();
    const std::lock_guard hold(_lock);
    _store->set_hot_lines(hot ? hot->arena.region() : Region{}, hot ? hot->lines : Lines{});
    _hot.swap(hot);
}

void SliceKVS::push_burst(int, Burst &burst, Condition condition) {
    Burst::Column<uint32_t> room;
    for (unsigned i = 0; i < burst.size; ++i)
        room[i] = burst.bytes[i] + packet_of(burst, i)->tailroom();
    {
        const std::lock_guard hold(_lock);
        const uint64_t start = fenced_cycles();
        serve(*_store, burst, room);
        _cycles += fenced_cycles() - start;
    }
    for (unsigned i = 0; i < burst.size; ++i) {
        if (burst.verdict[i] != Verdict::pass)
            continue;
        const unsigned bytes = burst.ip[i]->total_bytes();
        if (bytes > burst.bytes[i]) // within the tailroom, so the packet stays the same
            burst.handle[i] = packet_of(burst, i)->put(bytes - burst.bytes[i]);
        else
            packet_of(burst, i)->take(burst.bytes[i] - bytes);
        burst.bytes[i] = bytes;
        packet_of(burst, i)->set_dst_ip_anno(IPAddress(burst.ip[i]->destination));
    }
    emit(0, burst, condition);
}

void SliceKVS::add_handlers() {
    ChainElement::add_handlers();
    const Handlers<SliceKVS> handlers{this};
    handlers.read("placement", [](SliceKVS &self) {
        const std::lock_guard hold(self._lock);
        return (self._hot ? self._hot->layout : Placement{Placement::stock}).name();
    });
    handlers.write("place", [](SliceKVS &self, const String &text) {
        self.place(Placement::parse(from_click(cp_unquote(text))));
    });
    handlers.read("cycles", [](SliceKVS &self) {
        const std::lock_guard hold(self._lock);
        return concat(self._cycles);
    });
    handlers.read("summary", [](SliceKVS &self) {
        const std::lock_guard hold(self._lock);
        return summary(self._store->counts()).dump();
    });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk)
EXPORT_ELEMENT(SliceKVS)
ELEMENT_MT_SAFE(SliceKVS)
