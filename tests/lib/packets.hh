// ICMP and fragments, built a byte at a time from RFC 792 and 791, and a host for the engines.
#pragma once

#include "flow/flow_engine.hh"
#include "flow/table_memory.hh"
#include "ipv6_packets.hh"

#include <deque>

namespace nearslice {

inline void seal_header(TestPacket &packet) {
    packet.put(10, 2, 0);
    packet.put(10, 2, 0xffff - packet.sum(0, packet.header()));
}

inline TestPacket icmp(uint32_t source, uint32_t destination, uint8_t type, uint16_t identifier,
                       const Bytes &payload) {
    TestPacket packet({source, static_cast<uint16_t>(type << 8), destination, 0, 1}, payload);
    packet.put(24, 4, uint32_t{identifier} << 16);
    packet.put(22, 2, 0xffff - packet.sum(20, packet.bytes.size()));
    return packet;
}

/// Time exceeded, quoting the header and up to `more` bytes of `subject`.
inline TestPacket icmp_error(uint32_t reporter, const TestPacket &subject, size_t more) {
    const size_t quoted = std::min(subject.bytes.size(), subject.header() + more);
    return icmp(reporter, subject.get(12, 4), 11, 0,
                Bytes(subject.bytes.begin(), subject.bytes.begin() + quoted));
}

inline TestPacket with_flags(const Tuple &tuple, uint8_t flags, const Bytes &payload = {},
                             unsigned option_words = 0) {
    TestPacket packet(tuple, payload, option_words);
    packet.put(packet.header() + 13, 1, flags);
    packet.put(packet.checksum_at(), 2, 0);
    packet.put(packet.checksum_at(), 2, 0xffff - packet.transport_sum());
    return packet;
}

inline std::vector<TestPacket> fragments_of(const TestPacket &whole, uint16_t identification,
                                            size_t step = 24) {
    std::vector<TestPacket> pieces;
    const auto begin = whole.bytes.begin();
    for (size_t at = whole.header(); at < whole.bytes.size(); at += step) {
        TestPacket &piece = pieces.emplace_back(Bytes(begin, begin + whole.header()));
        piece.bytes.insert(piece.bytes.end(), begin + at,
                           begin + std::min(at + step, whole.bytes.size()));
        piece.put(2, 2, piece.bytes.size());
        piece.put(4, 2, identification);
        piece.put(6, 2, (at - whole.header()) / 8 | (at + step < whole.bytes.size() ? 0x2000 : 0));
        seal_header(piece);
    }
    return pieces;
}

/// A packet on its way through engines.
struct Traveller : TestPacket {
    Traveller(const TestPacket &packet) : TestPacket(packet) {}

    Verdict verdict = Verdict::pass;
};

using Travellers = std::vector<Traveller *>;

/// Takes as many of the packets as fit.
inline Burst burst_of(const Travellers &packets) {
    Burst burst;
    for (Traveller *packet : packets)
        if (burst.size < Burst::capacity)
            burst.add(packet, reinterpret_cast<Ipv4Header *>(packet->bytes.data()),
                      packet->bytes.size());
    return burst;
}

/// Drives an engine as an element does. Gives the packets that came out, by core and in order.
inline std::vector<Travellers> drive(FlowEngine &engine, unsigned cores, unsigned core,
                                     Direction direction, const Travellers &packets,
                                     uint64_t now_ms) {
    std::vector<Travellers> out(cores);
    std::deque<std::pair<unsigned, Travellers>> work = {{core, packets}};
    for (; !work.empty(); work.pop_front()) {
        const unsigned here = work.front().first;
        std::vector<Travellers> handed(cores);
        const auto finish = [&](Burst &burst) {
            for (unsigned i = 0; i < burst.size; ++i) {
                auto *packet = static_cast<Traveller *>(burst.handle[i]);
                packet->verdict = burst.verdict[i];
                EXPECT_TRUE(packet->verdict == Verdict::pass ||
                            burst.exceptions & bit(packet->verdict));
                if (packet->verdict == Verdict::handover)
                    handed.at(burst.owner[i]).push_back(packet);
                else if (packet->verdict == Verdict::pass || packet->verdict == Verdict::bypass)
                    out[here].push_back(packet);
            }
        };
        for (auto next = work.front().second.begin(), end = work.front().second.end();
             next != end;) {
            Burst burst = burst_of({next, end});
            next += burst.size;
            engine.process(here, direction, burst, now_ms);
            finish(burst);
            engine.release(here, direction, now_ms, finish);
        }
        for (unsigned owner = 0; owner < cores; ++owner)
            if (!handed[owner].empty())
                work.emplace_back(owner, handed[owner]);
    }
    return out;
}

/// An engine, a packet at a time, on a clock of the test's.
template <typename Engine>
struct Rig {
    template <typename Config>
    explicit Rig(const Config &config, unsigned core_count = 1)
        : cores(core_count), engine(config, std::vector<TableLocation>(core_count)) {}

    Traveller &send(Direction direction, const TestPacket &packet, unsigned core = 0) {
        drive(engine, cores, core, direction, {&sent.emplace_back(packet)}, now_ms);
        return sent.back();
    }

    Traveller &request(const Tuple &tuple) { return send(requests, TestPacket(tuple)); }
    Traveller &reply(const Tuple &tuple) { return send(replies, TestPacket(tuple)); }

    /// With the chores that a host would do by then.
    void wait(unsigned seconds) {
        now_ms += 1000 * uint64_t{seconds};
        for (unsigned core = 0; core < cores; ++core) {
            while (engine.expire(core, now_ms)) {
            }
            for (const Direction direction : {requests, replies})
                engine.release(core, direction, now_ms, [](Burst &burst) {
                    for (unsigned i = 0; i < burst.size; ++i)
                        static_cast<Traveller *>(burst.handle[i])->verdict = burst.verdict[i];
                });
        }
    }

    unsigned cores;
    Engine engine;
    uint64_t now_ms = 1000;
    std::deque<Traveller> sent;
};

} // namespace nearslice
