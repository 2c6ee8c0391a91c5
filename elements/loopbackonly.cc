#include "loopbackonly.hh"

#include <filesystem>
#include <ifaddrs.h>
#include <net/if.h>

CLICK_DECLS
using namespace nearslice;

namespace {

/// Returns who could reach this process, or nothing.
std::string way_in() {
    ifaddrs *first = nullptr;
    if (getifaddrs(&first) != 0)
        return "its interfaces cannot be listed";
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs *)> listed(first, freeifaddrs);
    for (const ifaddrs *one = first; one; one = one->ifa_next)
        if ((one->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP)
            return concat("interface ", one->ifa_name, " is up");
    std::error_code hidden; // as from a user namespace
    return std::filesystem::equivalent("/proc/1/ns/net", "/proc/self/ns/net", hidden)
               ? "every user of this machine shares its loopback"
               : "";
}

} // namespace

int LoopbackOnly::configure(Vector<String> &conf, ErrorHandler *errh) {
    if (const std::string cause = way_in(); !cause.empty())
        return errh->error("others could reach this router, as %s: start it with `nearslice metron "
                           "agent --upstream`, or under `unshare --net`",
                           cause.c_str());
    return Args(conf, this, errh).complete();
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(userlevel)
EXPORT_ELEMENT(LoopbackOnly)
