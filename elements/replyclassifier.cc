#include "replyclassifier.hh"

#include "napt/napt_config.hh"

#include <click/args.hh>

CLICK_DECLS
using namespace nearslice;

int ReplyClassifier::configure(Vector<String> &conf, ErrorHandler *errh) {
    name_positional(conf, "PUBLIC");
    Vector<String> addresses;
    Vector<String> backends;
    if (Args(conf, this, errh)
            .read_all("PUBLIC", AnyArg(), addresses)
            .read_all("BACKEND", AnyArg(), backends)
            .complete() < 0)
        return -1;
    if (addresses.empty() && backends.empty())
        return errh->error("nothing would be a reply: give a PUBLIC address or a BACKEND");
    return report_errors(errh, [&] {
        NaptConfig pool;
        for (const String &text : addresses)
            pool.add_addresses(from_click(resolve_address(text, this)));
        _matcher = ReplyMatcher(pool.addresses);
        for (const String &text : backends)
            _matcher.add_backends(from_click(text));
    });
}

void ReplyClassifier::push_burst(int, Burst &burst, Condition condition) {
    const Positions found = _matcher.replies_in(burst);
    verdicts()[Verdict::pass] += burst.size;
    if (found == 0 || found == burst.all())
        return send(found ? replies : requests, burst, condition);
    Burst others = burst.select(found);
    burst.keep(burst.all() & ~found);
    send(requests, burst, rearranged(condition));
    send(replies, others, rearranged(condition));
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel dpdk)
EXPORT_ELEMENT(ReplyClassifier)
ELEMENT_MT_SAFE(ReplyClassifier)
