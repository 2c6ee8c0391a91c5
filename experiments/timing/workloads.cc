// Small versions of the four workloads in "Fine-Grained Cache Partitioning" (Purdue). Each request
// passes the network in one partition, and is worked on in another.
#include "a4/events.hh"
#include "base/clock.hh"
#include "base/cpu.hh"
#include "base/error.hh"
#include "base/json.hh"
#include "base/statistics.hh"
#include "base/text.hh"
#include "command.hh"
#include "kvs/workload.hh"
#include "nearslice/partition.h"

#include <arpa/inet.h>
#include <cstring>
#include <iostream>
#include <numeric>

namespace nearslice {
namespace {

using Payload = std::array<uint8_t, 256>;
using Service = std::function<void(Payload &)>;

/// Appends the message to the backlog of each member of its room.
Service message_relay() {
    constexpr size_t members = 8;
    constexpr size_t backlog = 16;
    return [queues = std::vector<Payload>(256 * members * backlog),
            turn = size_t{0}](Payload &message) mutable {
        ++turn;
        for (size_t member = 0; member < members; ++member)
            queues[(message[0] * members + member) * backlog + turn % backlog] = message;
    };
}

Service key_value_store() {
    const auto items = std::make_shared<KvStore>(65536, line_bytes, 1);
    fill_store(*items, 65536, line_bytes);
    return [items](Payload &message) {
        const KvKey key = {0, 0, 0, 0, 0, 0, message[0], message[1]};
        if (message[2] % 8 == 0)
            items->set(key, items->hash(key), &message[line_bytes], line_bytes);
        else if (const KvStore::Entry *entry = items->use(key, items->hash(key)))
            items->read(*entry, &message[line_bytes]);
    };
}

/// A random forest over the packet's bytes.
Service packet_classifier() {
    constexpr size_t trees = 32;
    constexpr size_t nodes = 1 << 15;
    std::vector<std::array<uint8_t, 2>> forest(trees * nodes); // a byte's place, and a threshold
    Random random(1);
    for (auto &node : forest)
        node = {static_cast<uint8_t>(random.below(256)),
                static_cast<uint8_t>(random.between(96, 160))};
    return [forest](Payload &message) {
        unsigned votes = 0;
        for (size_t tree = 0; tree < trees; ++tree) {
            size_t at = 1;
            while (at < nodes)
                at =
                    2 * at + (message[forest[tree * nodes + at][0]] > forest[tree * nodes + at][1]);
            votes += at % 2;
        }
        message[0] = votes > trees / 2;
    };
}

/// A perceptron with one hidden layer and 8-bit weights.
Service inference() {
    constexpr size_t hidden = 8192;
    std::vector<int8_t> weights(hidden * (sizeof(Payload) + 1));
    Random random(1);
    for (int8_t &weight : weights)
        weight = static_cast<int8_t>(random.below(256));
    return [weights](Payload &image) {
        int64_t score = 0;
        for (auto row = weights.begin(); row != weights.end(); row += sizeof(Payload) + 1)
            score += int64_t{std::max(std::inner_product(image.begin(), image.end(), row, 0), 0)} *
                     row[sizeof(Payload)];
        image[0] = score > 0;
    };
}

/// Opens a UDP socket whose datagrams come back, either from itself or from an echo server.
Descriptor open_echo(const std::string &peer) {
    Descriptor echo(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
    auto *generic = reinterpret_cast<sockaddr *>(&address);
    socklen_t bytes = sizeof address;
    if (!peer.empty()) {
        const size_t colon = peer.find(':');
        address.sin_port = htons(parse_unsigned(peer.substr(colon + 1), UINT16_MAX).value_or(0));
        if (!address.sin_port ||
            inet_pton(AF_INET, peer.substr(0, colon).c_str(), &address.sin_addr) != 1)
            throw InputError(quote(peer),
                             " is no peer: give an IPv4 address and a port, like 192.0.2.1:7");
    }
    const timeval timeout{2, 0};
    if ((peer.empty() &&
         (bind(echo, generic, bytes) != 0 || getsockname(echo, generic, &bytes) != 0)) ||
        connect(echo, generic, bytes) != 0 ||
        setsockopt(echo, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) != 0)
        throw Error("cannot open a UDP socket: ", std::strerror(errno));
    return echo;
}

/// A hardware counter that reads as null where the machine lacks it.
class OptionalCounter {
public:
    template <typename Open>
    explicit OptionalCounter(Open open) {
        try {
            _sum.add_all(open());
        } catch (const Error &error) {
            _failure = error.what();
        }
    }

    Json per(unsigned requests) {
        const auto count = static_cast<double>(_sum.advance(_failure)[0]);
        return _failure.empty() ? Json(count / requests) : Json();
    }

private:
    CounterSum _sum;
    std::string _failure;
};

Json run_service(const Service &service, int echo, unsigned cpu, unsigned requests,
                 bool partitioned) {
    Random random(1);
    std::vector<double> latencies(requests);
    OptionalCounter llc_misses([&] { return SocketEvents{{{load_events()[3]}, cpu}}; });
    OptionalCounter pcie_hits(dca_events);
    const PartitionScope network(partitioned ? 2 : 0);
    for (double &latency : latencies) {
        Payload message;
        for (size_t at = 0; at < message.size(); at += sizeof(uint64_t))
            store(&message[at], random.below(UINT64_MAX));
        const uint64_t start = steady_ns();
        if (send(echo, message.data(), message.size(), 0) < 0 ||
            recv(echo, message.data(), message.size(), 0) < 0)
            throw Error("a request did not come back: ", std::strerror(errno),
                        "; check that the peer echoes UDP");
        {
            const PartitionScope computing(partitioned ? 1 : 0);
            service(message);
        }
        latency = static_cast<double>(steady_ns() - start);
    }
    return {
        {"per_second", 1e9 * requests / std::accumulate(latencies.begin(), latencies.end(), 0.0)},
        {"p99_ns", quantile(latencies, 0.99)},
        {"llc_misses", llc_misses.per(requests)},
        {"pcie_hits", pcie_hits.per(requests)}};
}

double ns_per_call(unsigned calls, int every_other) {
    const uint64_t start = steady_ns();
    for (unsigned call = 0; call < calls; ++call)
        set_partition(call % 2 ? every_other : 1);
    return static_cast<double>(steady_ns() - start) / calls;
}

} // namespace

/// Runs one round. The peer is a UDP echo server; without one, requests go over loopback.
void workloads_command(const Arguments &arguments) {
    const auto cpu = arguments.get<unsigned>("cpu");
    const auto requests = arguments.get<unsigned>("requests");
    const ScopedPin pin(cpu);
    const Descriptor echo = open_echo(arguments.text("peer"));
    const bool has_cat = nearslice_open_partitions(nullptr) == 0;
    Json result = {{"no_cat", has_cat ? "" : nearslice_partition_error()},
                   {"switch_ns", has_cat ? Json(ns_per_call(requests, 2)) : Json()},
                   {"repeat_ns", has_cat ? Json(ns_per_call(1000 * requests, 1)) : Json()}};
    std::vector<bool> arms = {false, true};
    arms.resize(1 + has_cat);
    Random random(steady_ns());
    Json workloads;
    for (const auto &[name, make] :
         std::map<std::string, Service (*)()>{{"message relay", message_relay},
                                              {"key-value store", key_value_store},
                                              {"packet classifier", packet_classifier},
                                              {"inference", inference}}) {
        const Service service = make();
        if (random.below(2))
            std::reverse(arms.begin(), arms.end());
        Json by_arm;
        for (const bool partitioned : arms) {
            run_service(service, echo, cpu, requests / 4 + 1, partitioned);
            by_arm.set(partitioned ? "partitioned" : "shared",
                       run_service(service, echo, cpu, requests, partitioned));
        }
        workloads.set(name, by_arm);
    }
    result.set("workloads", workloads);
    std::cout << result << '\n';
}

} // namespace nearslice
