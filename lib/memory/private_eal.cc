#include "memory/private_eal.hh"

#include "base/cpu.hh"
#include "base/error.hh"

#include <rte_eal.h>
#include <rte_errno.h>

namespace nearslice {

void start_private_eal(const std::vector<unsigned> &cpus, size_t mebibytes) {
    std::string lcores = "--lcores=";
    for (size_t lcore = 0; lcore < cpus.size(); ++lcore) {
        const ScopedPin is_usable(cpus[lcore]); // DPDK would abort instead of explaining
        lcores += concat(lcore ? "," : "", lcore, '@', cpus[lcore]);
    }
    std::vector<std::string> arguments = {"nearslice",         lcores,        "--no-huge",
                                          "--no-pci",          "--no-shconf", "--no-telemetry",
                                          "--log-level=error", "-m",          concat(mebibytes)};
    std::vector<char *> argv;
    argv.reserve(arguments.size());
    for (std::string &argument : arguments)
        argv.push_back(argument.data());
    if (rte_eal_init(static_cast<int>(argv.size()), argv.data()) < 0)
        throw Error("cannot start DPDK: ", rte_strerror(rte_errno), "; it needs ", mebibytes,
                    " MiB of ordinary memory");
}

} // namespace nearslice
