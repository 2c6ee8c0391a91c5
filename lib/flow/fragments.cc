#include "flow/fragments.hh"

#include "flow/flow_packet.hh"
#include "flow/ipv6_packet.hh"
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

template <typename Entry>
const Entry *find(RecentTable<Entry> &table, const decltype(Entry::key) &key, uint32_t now) {
    const Entry *entry = table.find(key);
    return entry && now <= entry->since + Fragments::memory_seconds ? entry : nullptr;
}

} // namespace

FlowKey Fragments::datagram_of(const Ipv4Header *ip) {
    return {load<uint64_t>(&ip->source), ip->identification | uint64_t{ip->protocol} << 32};
}

Ipv6FlowKey Fragments::datagram_of(const Ipv6Header *ip) {
    return Ipv6FlowKey::of(ip, checked_payload(ip).identification, ipv6_fragment);
}

Fragments::Fragments(bool for_ipv6)
    : _ipv4(remembered_datagrams), _ipv6(for_ipv6 ? remembered_datagrams : 0) {
    _held.reserve(max_held);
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

    if (const Entry *duplicate = find(_ipv4, datagram, now);
        duplicate && duplicate->source == first->source)
        set_identification(first, duplicate->identification);
    else if (cores > 1)
        renumber();
    for (int tries = 0; tries < max_tries; ++tries) {
        const Entry *holder = find(_ipv4, name(), now);
        if (!holder || (holder->source == sender && holder->identification == senders_number))
            break;
        renumber();
    }
    _ipv4.remember({name(), sender, first->destination, now, senders_number, Verdict::pass});
}

void Fragments::record_first(const FlowKey &datagram, const Ipv4Header *first, Verdict verdict,
                             uint32_t now) {
    _ipv4.remember(
        {datagram, first->source, first->destination, now, first->identification, verdict});
    _first_arrived = !_held.empty();
}

void Fragments::record_first(const Ipv6FlowKey &datagram, const Ipv6Header *first, Verdict verdict,
                             uint32_t now) {
    _ipv6.remember({datagram, first->source, first->destination, now, verdict});
    _first_arrived = !_held.empty();
}

/// Translates a later fragment, and returns its first's verdict, if that is known.
std::optional<Verdict> Fragments::follow_first(Ipv4Header *ip, uint32_t now) {
    if (ip->version() == 6) {
        auto *ipv6 = reinterpret_cast<Ipv6Header *>(ip);
        const Ipv6Entry *entry = find(_ipv6, datagram_of(ipv6), now);
        if (!entry)
            return std::nullopt;
        ipv6->source = entry->source;
        ipv6->destination = entry->destination;
        return entry->verdict;
    }
    const Entry *entry = find(_ipv4, datagram_of(ip), now);
    if (!entry)
        return std::nullopt;
    set_addresses(ip, entry->source, entry->destination);
    set_identification(ip, entry->identification);
    return entry->verdict;
}

Verdict Fragments::translate_later(void *handle, Ipv4Header *ip, uint32_t bytes, uint32_t now) {
    if (const std::optional<Verdict> verdict = follow_first(ip, now))
        return *verdict;
    if (_held.size() == max_held)
        return Verdict::orphan_fragment;
    _held.push_back({handle, ip, bytes, now});
    return Verdict::consumed;
}

void Fragments::release(Burst &burst, uint32_t now) {
    const auto released = [&](const Held &held) {
        if (burst.size == Burst::capacity)
            return false;
        const std::optional<Verdict> verdict = follow_first(held.ip, now);
        if (!verdict && now <= held.since + hold_seconds)
            return false;
        burst.add(held.handle, held.ip, held.bytes);
        burst.set_verdict(burst.size - 1, verdict.value_or(Verdict::orphan_fragment));
        burst.met_ipv6 |= held.ip->version() == 6;
        return true;
    };
    _held.erase(std::remove_if(_held.begin(), _held.end(), released), _held.end());
    _first_arrived = burst.size == Burst::capacity;
}

} // namespace nearslice
