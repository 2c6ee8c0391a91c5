// Packets built and checked a byte at a time, straight from RFC 791, 793, 768 and 1071, so that
// the tests share no arithmetic with the engines.
#pragma once

#include "base/error.hh"
#include "net/burst.hh"

#include <cstdio>
#include <fstream>
#include <gtest/gtest.h>
#include <tuple>
#include <unistd.h>
#include <vector>

namespace nearslice {

using Bytes = std::vector<uint8_t>;

/// In host order.
struct Tuple {
    uint32_t source;
    uint16_t source_port;
    uint32_t destination;
    uint16_t destination_port;
    uint8_t protocol = 17;
    bool ipv6 = false; ///< if so, the addresses stand for those of ipv6_address()

    auto fields() const {
        return std::tie(source, source_port, destination, destination_port, protocol, ipv6);
    }
    bool operator==(const Tuple &other) const { return fields() == other.fields(); }
    bool operator<(const Tuple &other) const { return fields() < other.fields(); }
    Tuple reply() const {
        return {destination, destination_port, source, source_port, protocol, ipv6};
    }
};

struct TestPacket {
    Bytes bytes; ///< from the IP header on

    explicit TestPacket(Bytes ip_packet) : bytes(std::move(ip_packet)) {}

    explicit TestPacket(const Tuple &tuple, const Bytes &payload = {}, unsigned option_words = 0) {
        const unsigned ip_header = 20 + 4 * option_words;
        const bool tcp = tuple.protocol == 6;
        bytes.resize(ip_header + (tcp ? 20 : 8));
        std::fill(bytes.begin() + 20, bytes.begin() + ip_header, 1); // no-operation options
        bytes.insert(bytes.end(), payload.begin(), payload.end());
        bytes[0] = 0x45 + option_words;
        put(2, 2, bytes.size());
        bytes[8] = 64;
        bytes[9] = tuple.protocol;
        put(12, 4, tuple.source);
        put(16, 4, tuple.destination);
        put(ip_header, 2, tuple.source_port);
        put(ip_header + 2, 2, tuple.destination_port);
        put(ip_header + (tcp ? 12 : 4), 2, tcp ? 0x5010 : bytes.size() - ip_header);
        put(10, 2, 0xffff - sum(0, ip_header));
        const unsigned checksum = 0xffff - transport_sum();
        put(checksum_at(), 2, checksum || tcp ? checksum : 0xffff);
    }

    uint32_t get(size_t at, unsigned size) const {
        uint32_t value = 0;
        for (unsigned i = 0; i < size; ++i)
            value = value << 8 | bytes.at(at + i);
        return value;
    }

    void put(size_t at, unsigned size, uint64_t value) {
        for (unsigned i = 0; i < size; ++i)
            bytes.at(at + i) = value >> 8 * (size - 1 - i) & 255;
    }

    unsigned header() const { return 4 * (bytes[0] & 15); }
    unsigned checksum_at() const { return header() + (bytes[9] == 6 ? 16 : 6); }

    Tuple tuple() const {
        return {get(12, 4), static_cast<uint16_t>(get(header(), 2)), get(16, 4),
                static_cast<uint16_t>(get(header() + 2, 2)), bytes[9]};
    }

    unsigned sum(size_t from, size_t to, unsigned total = 0) const {
        for (size_t at = from; at < to; ++at)
            total += (at - from) % 2 ? bytes[at] : bytes[at] << 8;
        while (total > 0xffff)
            total = (total & 0xffff) + (total >> 16);
        return total;
    }

    unsigned transport_sum() const {
        return sum(header(), get(2, 2), sum(12, 20) + bytes[9] + get(2, 2) - header());
    }

    bool checksums_valid() const { return sum(0, header()) == 0xffff && transport_sum() == 0xffff; }

    Bytes frame() const {
        Bytes ethernet = {2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1, 8, 0};
        ethernet.insert(ethernet.end(), bytes.begin(), bytes.end());
        return ethernet;
    }
};

inline Burst burst_of(std::vector<TestPacket> &packets) {
    Burst burst;
    for (TestPacket &packet : packets)
        burst.add(&packet, reinterpret_cast<Ipv4Header *>(packet.bytes.data()),
                  packet.bytes.size());
    return burst;
}

/// Runs `engine` on a burst of one packet, and returns the verdict.
template <typename Engine>
Verdict pass(TestPacket &packet, Engine engine) {
    std::vector<TestPacket> packets = {packet};
    Burst burst = burst_of(packets);
    engine(burst);
    packet = packets[0];
    return burst.verdict[0];
}

/// Frees this thread from the one CPU to which DPDK has pinned the tests.
inline void run_on_any_cpu() {
    cpu_set_t anywhere;
    memset(&anywhere, 0xff, sizeof anywhere);
    sched_setaffinity(0, sizeof anywhere, &anywhere);
}

/// The message of the Error that `work` throws.
template <typename Work>
std::string error_of(Work work) {
    try {
        work();
    } catch (const Error &error) {
        return error.what();
    }
    return "(nothing was thrown)";
}

inline testing::AssertionResult mentions(const std::string &text, const std::string &part) {
    if (text.find(part) != std::string::npos)
        return testing::AssertionSuccess();
    return testing::AssertionFailure() << '"' << text << "\" lacks \"" << part << '"';
}

struct TempFile {
    std::string path = concat(testing::TempDir(), "nearslice-test-", getpid());

    explicit TempFile(const std::string &contents = "") { std::ofstream(path) << contents; }
    ~TempFile() { std::remove(path.c_str()); }
};

} // namespace nearslice
