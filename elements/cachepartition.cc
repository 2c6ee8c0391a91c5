#include "cachepartition.hh"

#include <click/args.hh>
#include <click/master.hh>

CLICK_DECLS
using namespace nearslice;

int CachePartition::configure(Vector<String> &conf, ErrorHandler *errh) {
    String ways;
    if (Args(conf, this, errh)
            .read_mp("WAYS", WordArg(), ways)
            .read("THREAD", BoundedIntArg(0, master()->nthreads() - 1), _thread)
            .read("REQUIRED", _required)
            .complete() < 0)
        return -1;
    if (_thread >= 0 && ninputs() > 0)
        return errh->error("in a path it acts on whichever thread passes: leave THREAD out");
    return report_errors(errh, [&] {
        if (ways.lower() != default_class)
            _ways = parse_ways(from_click(ways));
    });
}

int CachePartition::initialize(ErrorHandler *errh) {
    static std::weak_ptr<ClassSwitcher> shared;
    return report_errors(errh, [&] {
        try {
            if (!(_switcher = shared.lock()))
                shared = _switcher = std::make_shared<ClassSwitcher>();
        } catch (const Error &error) {
            if (_required)
                throw Error(error.what(), "; or give REQUIRED false");
            errh->warning("no partition: %s", error.what());
            return;
        }
        _class = _ways ? _switcher->class_for(*_ways) : 0;
        if (ninputs() > 0)
            return;
        _task.initialize(this, true);
        if (_thread >= 0)
            _task.move_thread(_thread);
    });
}

unsigned CachePartition::enter(unsigned number) {
    if (!_switcher)
        return 0;
    const unsigned previous = _switcher->current();
    if (unlikely(!_switcher->enter(number)))
        ++_failures;
    return previous;
}

bool CachePartition::run_task(Task *) {
    enter(_class);
    return true;
}

void CachePartition::push(int, Packet *packet) {
    const unsigned previous = enter(_class);
    output(0).push(packet);
    enter(previous);
}

void CachePartition::push_batch(int, PacketBatch *batch) {
    const unsigned previous = enter(_class);
    output_push_batch(0, batch);
    enter(previous);
}

void CachePartition::add_handlers() {
    const Handlers<CachePartition> handlers{this};
    handlers.read("active", [](CachePartition &self) { return self._switcher != nullptr; });
    handlers.read("switches", [](CachePartition &self) {
        return self._switcher ? self._switcher->switches() : 0;
    });
    handlers.read("failures", [](CachePartition &self) { return self._failures.load(); });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel)
EXPORT_ELEMENT(CachePartition)
ELEMENT_MT_SAFE(CachePartition)
