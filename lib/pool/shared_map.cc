#include "pool/shared_map.hh"

#include "base/error.hh"
#include "base/text.hh"

#include <algorithm>
#include <cstring>
#include <rte_eal.h>
#include <rte_memzone.h>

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

class ZoneWriter {
public:
    template <typename T>
    void put(const T &value) {
        _bytes.append(reinterpret_cast<const char *>(&value), sizeof value);
    }

    template <typename T>
    void put(const std::vector<T> &values) {
        put(values.size());
        _bytes.append(reinterpret_cast<const char *>(values.data()), values.size() * sizeof(T));
    }

    const std::string &bytes() const { return _bytes; }

private:
    std::string _bytes;
};

class ZoneReader {
public:
    explicit ZoneReader(const rte_memzone &zone) : _at(static_cast<const char *>(zone.addr)) {}

    template <typename T>
    T get() {
        T value;
        std::memcpy(&value, _at, sizeof value);
        _at += sizeof value;
        return value;
    }

    template <typename T>
    std::vector<T> get_all() {
        std::vector<T> values(get<size_t>());
        for (T &value : values)
            value = get<T>();
        return values;
    }

private:
    const char *_at;
};

SliceMap read_map(ZoneReader &zone) {
    const auto method = zone.get<Method>();
    SliceMap::Latencies latencies;
    for (auto left = zone.get<size_t>(); left > 0; --left) {
        const auto cpu = zone.get<unsigned>();
        latencies[cpu] = zone.get_all<double>();
    }
    const auto knows_no_more = [](unsigned, Region) { return std::vector<uint8_t>(); };
    SliceMap map(method, latencies,
                 zone.get<bool>() ? SliceMap::LineClassifier(knows_no_more) : nullptr);
    for (auto left = zone.get<size_t>(); left > 0; --left)
        map.adopt({zone.get<unsigned>(), zone.get<uintptr_t>(), zone.get_all<uint8_t>()});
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

    ZoneWriter zone;
    zone.put(shared_format);
    zone.put(map.method());
    zone.put(map.latencies().size());
    for (const auto &[cpu, row] : map.latencies()) {
        zone.put(cpu);
        zone.put(row);
    }
    zone.put(map.needs_classifier());
    zone.put(map.classified_regions().size());
    for (const SliceMap::ClassifiedRegion &known : map.classified_regions()) {
        zone.put(known.cpu);
        zone.put(known.base);
        zone.put(known.slices);
    }
    zone.put(shared_pools);

    // Each is a new zone, as a secondary may be reading the one before.
    const std::string &bytes = zone.bytes();
    const rte_memzone *shared =
        rte_memzone_reserve(zone_name(zones).c_str(), bytes.size(), SOCKET_ID_ANY, 0);
    if (!shared)
        throw_out_of_dpdk_memory(bytes.size(), "the slice map", SOCKET_ID_ANY);
    auto *data = static_cast<char *>(shared->addr);
    std::copy(bytes.begin() + sizeof shared_format, bytes.end(), data + sizeof shared_format);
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
    ZoneReader zone(*latest);
    if (zone.get<uint64_t>() != shared_format)
        throw InputError("the primary process is still starting, or has another release of "
                         "nearslice: try again, and load the same release in both");
    return {read_map(zone), zone.get_all<SharedPool>()};
}

} // namespace nearslice
