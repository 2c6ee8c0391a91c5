#include "a4/cache_model.hh"

#include <utility>

namespace nearslice {
namespace {

constexpr unsigned mlc_ways = 16;
constexpr unsigned mlc_sets_per_core = 16;

uint64_t tag_of(unsigned workload, uint32_t line) {
    return (workload + uint64_t{1}) << 32 | line;
}

} // namespace

CacheModel::Slot *CacheModel::Cache::set_of(uint64_t tag) {
    tag *= 0x9e3779b97f4a7c15; // mixed well, as the slice hash and scattered pages do together
    tag = (tag ^ tag >> 32) * 0xd6e8feb86659fd93;
    return &_slots[((tag >> 32) * _sets >> 32) * _ways];
}

CacheModel::Slot *CacheModel::Cache::find(uint64_t tag) {
    Slot *set = set_of(tag);
    for (unsigned way = 0; way < _ways; ++way)
        if (set[way].tag == tag)
            return &set[way];
    return nullptr;
}

void CacheModel::Cache::drop(uint64_t tag) {
    if (Slot *slot = find(tag))
        *slot = {};
}

CacheModel::Slot CacheModel::Cache::insert(const Slot &slot, WayMask ways) {
    Slot *set = set_of(slot.tag);
    Slot *victim = &set[__builtin_ctzll(ways)];
    for (unsigned way = 0; way < _ways; ++way)
        if (ways >> way & 1 && set[way].used < victim->used)
            victim = &set[way];
    return std::exchange(*victim, slot);
}

CacheModel::CacheModel(unsigned ways, WayMask dca, WayMask inclusive,
                       const std::vector<unsigned> &cores)
    : _llc(llc_sets, ways), _dca(dca), _inclusive(inclusive) {
    for (const unsigned count : cores)
        _owners.push_back({{count * mlc_sets_per_core, mlc_ways}, way_run(0, ways)});
    take_counts();
}

void CacheModel::set(unsigned workload, WayMask ways, bool dca) {
    _owners[workload].ways = ways;
    _owners[workload].dca = dca;
}

void CacheModel::fill_llc(const Slot &slot, WayMask ways) {
    const Slot evicted = _llc.insert(slot, ways);
    if (evicted.inclusive)
        _owners[(evicted.tag >> 32) - 1].mlc.drop(evicted.tag);
    _counts.memory_bytes += evicted.unread || evicted.inclusive ? bytes_per_line : 0;
}

void CacheModel::read(unsigned workload, uint32_t line) {
    const uint64_t tag = tag_of(workload, line);
    Owner &owner = _owners[workload];
    A4Sample::Counts &counts = _counts.workloads[workload];
    if (Slot *near = owner.mlc.find(tag)) {
        near->used = ++_now;
        ++counts.mlc_hits;
        return;
    }
    ++counts.mlc_misses;
    Slot *found = _llc.find(tag);
    ++(found ? counts.llc_hits : counts.llc_misses);
    _counts.memory_bytes += found ? 0 : bytes_per_line;
    if (found && std::exchange(*found, {}).unread && _inclusive)
        fill_llc({tag, ++_now, false, true}, _inclusive);
    if (const Slot evicted = owner.mlc.insert({tag, ++_now}, way_run(0, mlc_ways)); evicted.tag) {
        _llc.drop(evicted.tag);
        fill_llc({evicted.tag, ++_now}, owner.ways);
    }
}

void CacheModel::device_write(unsigned workload, uint32_t line) {
    const uint64_t tag = tag_of(workload, line);
    _counts.workloads[workload].io_bytes += bytes_per_line;
    _owners[workload].mlc.drop(tag);
    if (!_owners[workload].dca) {
        _llc.drop(tag);
        _counts.memory_bytes += bytes_per_line;
    } else if (Slot *found = _llc.find(tag)) {
        *found = {tag, ++_now, true};
        ++_counts.dca_hits;
    } else {
        fill_llc({tag, ++_now, true}, _dca);
        ++_counts.dca_misses;
    }
}

A4Sample CacheModel::take_counts() {
    return std::exchange(_counts, {"", std::vector<A4Sample::Counts>(_owners.size())});
}

} // namespace nearslice
