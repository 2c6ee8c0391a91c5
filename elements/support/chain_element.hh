// The part that RouteLookup, NAPT and FlowBalancer share: it cuts Click's batches into the bursts
// that engines take, and counts and frees what they drop.
#pragma once

#include "chain/burst.hh"
#include "support/glue.hh"

#include <click/batchelement.hh>
#include <click/sync.hh>
#include <vector>

namespace nearslice {

/// A burst and the Click packets behind it.
struct PacketBurst : Burst {
    Column<Packet *> packet;
};

/// Copies each packet's destination to its annotation, where ARPQuerier and the like look.
inline void annotate_destinations(PacketBurst &burst) {
    for (unsigned i = 0, size = burst.size; i < size; ++i)
        burst.packet[i]->set_dst_ip_anno(IPAddress(burst.ip[i]->destination));
}

/// Numbers the threads that can reach an input from 0, for engines with state per core.
class CoreNumbers {
public:
    /// Returns how many there are.
    unsigned assign(Element *element, int input);

    /// Negative for a thread that the configuration did not lead us to expect.
    int current() const { return _by_thread[click_current_cpu_id()]; }

private:
    std::vector<int> _by_thread;
};

class ChainElement : public BatchElement {
public:
    const char *processing() const override { return PUSH; }
    void add_handlers() override CLICK_COLD;

    void push(int port, Packet *packet) final;
    void push_batch(int port, PacketBatch *batch) final;

protected:
    /// An element that `rewrites` packets gets each one unshared.
    explicit ChainElement(bool rewrites) : _rewrites(rewrites) {}

    /// Runs the engine over packets from input `port`, then calls emit().
    virtual void process(int port, PacketBurst &burst) = 0;

    /// Sends the packets that passed to one output, and drops the others.
    void emit(int port, PacketBurst &burst);

private:
    Packet *admit(Packet *packet);
    Verdicts total() const;

    bool _rewrites;
    per_thread<Verdicts> _verdicts;
};

} // namespace nearslice
