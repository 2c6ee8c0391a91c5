#include "flow/fragments.hh"

#include "flow/flow_packet.hh"
#include "net/checksum.hh"

#include <algorithm>

namespace nearslice {
namespace {

constexpr size_t remembered_datagrams = 8192;

/// In a key: it names a datagram after translation, and its Fate says what that was before.
constexpr uint64_t translated = uint64_t{1} << 40;

void set_identification(Ipv4Header *ip, uint16_t identification) {
    ip->checksum = updated(ip->checksum, change(ip->identification, identification));
    ip->identification = identification;
}

} // namespace

FlowKey Fragments::datagram_of(const Ipv4Header *ip) {
    return {load<uint64_t>(&ip->source), ip->identification | uint64_t{ip->protocol} << 32};
}

Fragments::Fragments() : _fates(remembered_datagrams) {
    _held.reserve(most_held);
}

Fragments::Fate *Fragments::set_of(const FlowKey &key) {
    return &_fates[scale(key.hash(_hasher), _fates.size() / ways) * ways];
}

const Fragments::Fate *Fragments::find(const FlowKey &key, uint32_t now) {
    const Fate *set = set_of(key);
    const Fate *fate =
        std::find_if(set, set + ways, [&](const Fate &one) { return one.key == key; });
    return fate != set + ways && now <= fate->since + memory_seconds ? fate : nullptr;
}

void Fragments::remember(const Fate &fate) {
    Fate *set = set_of(fate.key);
    Fate *replaced =
        std::find_if(set, set + ways - 1, [&](const Fate &one) { return one.key == fate.key; });
    std::copy_backward(set, replaced, replaced + 1);
    *set = fate;
}

void Fragments::make_distinct(const FlowKey &datagram, Ipv4Header *first, unsigned core,
                              unsigned cores, uint32_t now) {
    constexpr int most_tries = 4;
    const uint32_t sender = datagram.source().address();
    const uint16_t senders_number = first->identification;
    const auto renumber = [&] {
        set_identification(first, net16(_numbers_used++ % (65536 / cores) * cores + core));
    };
    const auto name = [&] {
        const FlowKey key = datagram_of(first);
        return FlowKey{key.addresses, key.ports | translated};
    };

    if (const Fate *duplicate = find(datagram, now);
        duplicate && duplicate->source == first->source)
        set_identification(first, duplicate->identification);
    else if (cores > 1)
        renumber();
    for (int tries = 0; tries < most_tries; ++tries) {
        const Fate *user = find(name(), now);
        if (!user || (user->source == sender && user->identification == senders_number))
            break;
        renumber();
    }
    remember({name(), sender, first->destination, now, senders_number, Verdict::pass});
}

void Fragments::lead(const FlowKey &datagram, const Ipv4Header *first, Verdict verdict,
                     uint32_t now) {
    remember({datagram, first->source, first->destination, now, first->identification, verdict});
    _led = !_held.empty();
}

Verdict Fragments::share(const Fate &fate, Ipv4Header *ip) {
    set_addresses(ip, fate.source, fate.destination);
    set_identification(ip, fate.identification);
    return fate.verdict;
}

Verdict Fragments::follow(void *handle, Ipv4Header *ip, uint32_t bytes, uint32_t now) {
    if (const Fate *fate = find(datagram_of(ip), now))
        return share(*fate, ip);
    if (_held.size() == most_held)
        return Verdict::orphan_fragment;
    _held.push_back({handle, ip, bytes, now});
    return Verdict::taken;
}

void Fragments::release(Burst &burst, uint32_t now) {
    const auto released = [&](const Held &held) {
        const Fate *fate = find(datagram_of(held.ip), now);
        if (burst.size == Burst::capacity || (!fate && now <= held.since + hold_seconds))
            return false;
        burst.add(held.handle, held.ip, held.bytes);
        burst.judge(burst.size - 1, fate ? share(*fate, held.ip) : Verdict::orphan_fragment);
        return true;
    };
    _held.erase(std::remove_if(_held.begin(), _held.end(), released), _held.end());
    _led = burst.size == Burst::capacity;
}

} // namespace nearslice
