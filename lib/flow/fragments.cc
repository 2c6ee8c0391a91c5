#include "flow/fragments.hh"

#include "flow/flow_packet.hh"
#include "net/checksum.hh"

#include <algorithm>

namespace nearslice {
namespace {

constexpr size_t remembered_datagrams = 8192;

/// A key with this bit names a datagram after translation, and its entry says what that was before.
constexpr uint64_t translated = uint64_t{1} << 40;

void set_identification(Ipv4Header *ip, uint16_t identification) {
    ip->checksum = updated(ip->checksum, change(ip->identification, identification));
    ip->identification = identification;
}

} // namespace

FlowKey Fragments::datagram_of(const Ipv4Header *ip) {
    return {load<uint64_t>(&ip->source), ip->identification | uint64_t{ip->protocol} << 32};
}

Fragments::Fragments() : _entries(remembered_datagrams) {
    _held.reserve(max_held);
}

Fragments::Entry *Fragments::set_of(const FlowKey &key) {
    return &_entries[scale(key.hash(_hasher), _entries.size() / ways) * ways];
}

const Fragments::Entry *Fragments::find(const FlowKey &key, uint32_t now) {
    const Entry *set = set_of(key);
    const Entry *entry =
        std::find_if(set, set + ways, [&](const Entry &one) { return one.key == key; });
    return entry != set + ways && now <= entry->since + memory_seconds ? entry : nullptr;
}

void Fragments::remember(const Entry &entry) {
    Entry *set = set_of(entry.key);
    Entry *replaced =
        std::find_if(set, set + ways - 1, [&](const Entry &one) { return one.key == entry.key; });
    std::copy_backward(set, replaced, replaced + 1);
    *set = entry;
}

void Fragments::assign_identification(const FlowKey &datagram, Ipv4Header *first, unsigned core,
                                      unsigned cores, uint32_t now) {
    constexpr int max_tries = 4;
    const uint32_t sender = datagram.source().address();
    const uint16_t senders_number = first->identification;
    const auto renumber = [&] {
        set_identification(first, net16(_numbers_used++ % (65536 / cores) * cores + core));
    };
    const auto name = [&] {
        const FlowKey key = datagram_of(first);
        return FlowKey{key.addresses, key.ports | translated};
    };

    if (const Entry *duplicate = find(datagram, now);
        duplicate && duplicate->source == first->source)
        set_identification(first, duplicate->identification);
    else if (cores > 1)
        renumber();
    for (int tries = 0; tries < max_tries; ++tries) {
        const Entry *holder = find(name(), now);
        if (!holder || (holder->source == sender && holder->identification == senders_number))
            break;
        renumber();
    }
    remember({name(), sender, first->destination, now, senders_number, Verdict::pass});
}

void Fragments::record_first(const FlowKey &datagram, const Ipv4Header *first, Verdict verdict,
                             uint32_t now) {
    remember({datagram, first->source, first->destination, now, first->identification, verdict});
    _first_arrived = !_held.empty();
}

Verdict Fragments::apply(const Entry &entry, Ipv4Header *ip) {
    set_addresses(ip, entry.source, entry.destination);
    set_identification(ip, entry.identification);
    return entry.verdict;
}

Verdict Fragments::translate_later(void *handle, Ipv4Header *ip, uint32_t bytes, uint32_t now) {
    if (const Entry *entry = find(datagram_of(ip), now))
        return apply(*entry, ip);
    if (_held.size() == max_held)
        return Verdict::orphan_fragment;
    _held.push_back({handle, ip, bytes, now});
    return Verdict::consumed;
}

void Fragments::release(Burst &burst, uint32_t now) {
    const auto released = [&](const Held &held) {
        const Entry *entry = find(datagram_of(held.ip), now);
        if (burst.size == Burst::capacity || (!entry && now <= held.since + hold_seconds))
            return false;
        burst.add(held.handle, held.ip, held.bytes);
        burst.set_verdict(burst.size - 1,
                          entry ? apply(*entry, held.ip) : Verdict::orphan_fragment);
        return true;
    };
    _held.erase(std::remove_if(_held.begin(), _held.end(), released), _held.end());
    _first_arrived = burst.size == Burst::capacity;
}

} // namespace nearslice
