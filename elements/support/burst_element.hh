// The base class of the chain's elements that take IP packets. It cuts Click's batches into the
// bursts that engines take, and drops the packets that have no IP header.
#pragma once

#include "support/chain_element.hh"

namespace nearslice {

class BurstElement : public ChainElement {
public:
    void push_batch(int port, PacketBatch *batch) final;

    /// Takes a burst that has no verdicts, and may change it.
    virtual void push_burst(int port, Burst &burst, Condition condition) = 0;

protected:
    /// An element that `rewrites` packets gets them unshared.
    enum class Access { reads, rewrites };

    explicit BurstElement(Access access) : _access(access) {}

private:
    Packet *slow_path(Packet *packet, Condition &condition);

    Access _access;
};

} // namespace nearslice
