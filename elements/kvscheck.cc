#include "kvscheck.hh"

#include <click/args.hh>
#include <mutex>

CLICK_DECLS
using namespace nearslice;

int KVSCheck::configure(Vector<String> &conf, ErrorHandler *errh) {
    uint32_t keys = 0;
    uint32_t fill = 0;
    uint32_t value_bytes = line_bytes;
    if (Args(conf, this, errh)
            .read_mp("KEYS", keys)
            .read("FILL", fill)
            .read("VALUE_SIZE", value_bytes)
            .complete() < 0)
        return -1;
    return report_errors(errh, [&] { _checker.emplace(keys, fill, value_bytes); });
}

void KVSCheck::push_burst(int, Burst &burst, Condition condition) {
    {
        const std::lock_guard hold(_lock);
        _checker->check(burst);
    }
    emit(0, burst, condition);
}

KvChecker::Counts KVSCheck::counts() {
    const std::lock_guard hold(_lock);
    return _checker->counts();
}

void KVSCheck::add_handlers() {
    ChainElement::add_handlers();
    const Handlers<KVSCheck> handlers{this};
    handlers.read("wrong", [](KVSCheck &self) { return self.counts().wrong; });
    handlers.read("summary", [](KVSCheck &self) { return summary(self.counts()); });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel)
EXPORT_ELEMENT(KVSCheck)
ELEMENT_MT_SAFE(KVSCheck)
