#include "pool/dpdk_memory.hh"

#include "base/cpu.hh"
#include "base/error.hh"
#include "pool/dpdk_compat.hh"

#include <cstring>
#include <fcntl.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_malloc.h>
#include <sys/file.h>
#include <unistd.h>

namespace nearslice {

namespace {

constexpr size_t mebibyte = size_t{1} << 20;

/// Returns the lowest number that no living secondary has. The kernel gives it back however we end.
unsigned claim_secondary_number() {
    for (unsigned number = 0;; ++number) {
        const std::string path = concat(rte_eal_get_runtime_dir(), "/nearslice-", number);
        const int file = open(path.c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0600);
        if (file < 0)
            throw Error("cannot write ", path, ": ", std::strerror(errno),
                        "; run as the primary process's user");
        if (flock(file, LOCK_EX | LOCK_NB) == 0)
            return number;
        close(file);
    }
}

} // namespace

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

bool is_secondary() {
    return rte_eal_process_type() == RTE_PROC_SECONDARY;
}

std::vector<unsigned> spare_cpus() {
    std::vector<unsigned> cpus;
    run_on_control_thread([&] { cpus = allowed_cpus(); });
    return cpus;
}

std::string unique_dpdk_name() {
    // Never click_mempool_*: a secondary FastClick takes every pool of that name for its own.
    static const std::string prefix =
        is_secondary() ? concat("nearslice_s", claim_secondary_number(), '_') : "nearslice_";
    static unsigned count = 0;
    return concat(prefix, count++);
}

int local_socket(unsigned cpu) {
    return rte_eal_has_hugepages() ? Topology().node_of(cpu) : SOCKET_ID_ANY;
}

void throw_out_of_dpdk_memory(size_t bytes, const std::string &purpose, int socket) {
    const bool huge = rte_eal_has_hugepages();
    rte_malloc_socket_stats heap{};
    const int node = socket == SOCKET_ID_ANY ? static_cast<int>(rte_socket_id()) : socket;
    rte_malloc_get_socket_stats(node, &heap);
    const size_t available = heap.heap_freesz_bytes + (huge ? Topology().free_huge_bytes(node) : 0);
    throw OutOfDpdkMemory(
        "too little DPDK memory for ", purpose, ": ", round_up(bytes, mebibyte) / mebibyte,
        " MiB needed in one piece, ", available / mebibyte, " MiB available; ",
        huge ? concat("reserve more huge pages on NUMA node ", node) : "raise DPDK's -m option",
        " or make the pools smaller");
}

Arena::Arena(size_t bytes, int socket, const std::string &purpose)
    : _zone(rte_memzone_reserve_aligned(unique_dpdk_name().c_str(), bytes, socket, 0, page_bytes)) {
    if (!_zone)
        throw_out_of_dpdk_memory(bytes, purpose, socket);
    std::memset(_zone->addr, 0, bytes);
}

TransparentHeap::TransparentHeap(size_t bytes)
    : _name(unique_dpdk_name()), _pages(round_up(bytes, huge_page_bytes)) {
    const Region region = _pages.region();
    if (rte_malloc_heap_create(_name.c_str()) != 0 ||
        rte_malloc_heap_memory_add(_name.c_str(), region.base, region.bytes, nullptr, 0,
                                   huge_page_bytes) != 0)
        throw Error("cannot add a heap to DPDK: ", rte_strerror(rte_errno),
                    "; it has room for about 30, so use fewer tables or reserve huge pages");
}

TransparentHeap::~TransparentHeap() {
    rte_malloc_heap_memory_remove(_name.c_str(), _pages.region().base, _pages.region().bytes);
    rte_malloc_heap_destroy(_name.c_str());
}

int TransparentHeap::socket() const {
    return rte_malloc_heap_get_socket(_name.c_str());
}

} // namespace nearslice
