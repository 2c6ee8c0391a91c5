#include "pool/shared_map.hh"

#include "base/error.hh"
#include "base/text.hh"
#include "net/headers.hh"

#include <algorithm>
#include <rte_eal.h>
#include <rte_memzone.h>
#include <utility>

namespace nearslice {
namespace {

/// The first word of every zone. Primary and secondary may have loaded different builds.
constexpr uint64_t shared_format = 1;

constexpr std::string_view zone_prefix = "nearslice_map_";

std::vector<const PoolSet *> shared_sets;

std::string zone_name(unsigned number) {
    return concat(zone_prefix, number);
}

/// Returns the zone with the highest number, or null.
const rte_memzone *latest_zone() {
    using Latest = std::pair<std::optional<uint32_t>, const rte_memzone *>;
    Latest latest;
    const auto visit = [](const rte_memzone *zone, void *result) {
        if (const std::string_view name = zone->name; name.rfind(zone_prefix, 0) == 0) {
            Latest &found = *static_cast<Latest *>(result);
            found = std::max(found,
                             {parse_unsigned(name.substr(zone_prefix.size()), UINT32_MAX), zone});
        }
    };
    rte_memzone_walk(visit, &latest);
    return latest.second;
}

template <typename T>
void put(std::string &zone, const T &value) {
    zone.append(reinterpret_cast<const char *>(&value), sizeof value);
}

template <typename T>
void put(std::string &zone, const std::vector<T> &values) {
    put(zone, values.size());
    zone.append(reinterpret_cast<const char *>(values.data()), values.size() * sizeof(T));
}

template <typename T>
T take(const char *&zone) {
    return load<T>(std::exchange(zone, zone + sizeof(T)));
}

template <typename T>
std::vector<T> take_all(const char *&zone) {
    std::vector<T> values(take<size_t>(zone));
    for (T &value : values)
        value = take<T>(zone);
    return values;
}

SliceMap take_map(const char *&zone) {
    const auto method = take<Method>(zone);
    SliceMap::Latencies latencies;
    for (auto left = take<size_t>(zone); left > 0; --left) {
        const auto cpu = take<unsigned>(zone);
        latencies[cpu] = take_all<double>(zone);
    }
    const auto knows_no_more = [](unsigned, Region) { return std::vector<uint8_t>(); };
    SliceMap map(method, latencies,
                 take<bool>(zone) ? SliceMap::LineClassifier(knows_no_more) : nullptr);
    for (auto left = take<size_t>(zone); left > 0; --left)
        map.adopt({take<unsigned>(zone), take<uintptr_t>(zone), take_all<uint8_t>(zone)});
    map.origin().notes = {"shared by the primary process"};
    return map;
}

} // namespace

void share_map(const SliceMap &map, const PoolSet *pools) {
    static unsigned zones = 0;
    if (!rte_eal_has_hugepages() || is_secondary())
        return;
    if (pools)
        shared_sets.push_back(pools);
    std::vector<SharedPool> shared_pools;
    for (const PoolSet *set : shared_sets)
        for (const auto &[cpu, mbufs] : set->request().mbufs_by_cpu)
            shared_pools.push_back({cpu, set->request().packet_offset, set->target(cpu).current()});

    std::string zone;
    put(zone, shared_format);
    put(zone, map.method());
    put(zone, map.latencies().size());
    for (const auto &[cpu, row] : map.latencies()) {
        put(zone, cpu);
        put(zone, row);
    }
    put(zone, map.needs_classifier());
    put(zone, map.classified_regions().size());
    for (const SliceMap::ClassifiedRegion &known : map.classified_regions()) {
        put(zone, known.cpu);
        put(zone, known.base);
        put(zone, known.slices);
    }
    put(zone, shared_pools);

    // Each is a new zone, as a secondary may be reading the one before.
    const rte_memzone *shared =
        rte_memzone_reserve(zone_name(zones).c_str(), zone.size(), SOCKET_ID_ANY, 0);
    if (!shared)
        throw_out_of_dpdk_memory(zone.size(), "the slice map", SOCKET_ID_ANY);
    auto *data = static_cast<char *>(shared->addr);
    std::copy(zone.begin() + sizeof shared_format, zone.end(), data + sizeof shared_format);
    __atomic_store_n(reinterpret_cast<uint64_t *>(data), shared_format, __ATOMIC_RELEASE);
    if (constexpr unsigned zones_kept = 8; ++zones > zones_kept)
        rte_memzone_free(rte_memzone_lookup(zone_name(zones - zones_kept - 1).c_str()));
}

void stop_sharing(const PoolSet &pools) {
    shared_sets.erase(std::remove(shared_sets.begin(), shared_sets.end(), &pools),
                      shared_sets.end());
}

SharedMap find_shared_map() {
    const rte_memzone *latest = latest_zone();
    if (!latest)
        throw InputError("the primary process has no slice map to share: give it a CacheDirector "
                         "or a SliceInfo, and let it start first");
    const auto *zone = static_cast<const char *>(latest->addr);
    if (take<uint64_t>(zone) != shared_format)
        throw InputError("the primary process is still starting, or has another release of "
                         "nearslice: try again, and load the same release in both");
    return {take_map(zone), take_all<SharedPool>(zone)};
}

} // namespace nearslice
