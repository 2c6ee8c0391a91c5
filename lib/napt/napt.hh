// Network address and port translation (RFC 3022). docs/napt.md lists what it meets of the later
// RFCs.
//
// A mapping ties an inside address and port to a public one, and no two mappings share either end.
// Each core owns some of the inside hosts and their mappings, so both directions of a flow meet on
// one core, which changes its tables without a lock. A public port tells its core by its range,
// unless that core has borrowed it. Requests are outbound and replies inbound. A packet that
// reaches a core other than its owner comes back untouched, with the verdict `handover`.
//
// IPv6 passes untranslated in both directions, on whichever core it arrives.
#pragma once

#include "napt/napt_tables.hh"

#include <memory>

namespace nearslice {

class FlowPacket;

class Napt final : public FlowEngine {
public:
    /// There is a core for each of `locations`.
    Napt(NaptConfig config, const std::vector<TableLocation> &locations);

    void process(unsigned core, Direction direction, Burst &burst, uint64_t now_ms) override;
    bool expire(unsigned core, uint64_t now_ms) override { return _cores[core]->expire(now_ms); }

    /// Takes over the flows of a NAPT that has stopped, before this one's first packet. Returns how
    /// many it could not, because their public endpoint has gone or there is no room.
    size_t take_flows(Napt &old);

    size_t flows() const override;
    size_t table_bytes() const override;
    bool placed() const override { return _cores.front()->sessions().placed(); }
    std::string table(uint64_t now_ms) const override;

    /// Returns the number of mappings, static forwards included.
    size_t mappings() const;

    const NaptConfig &config() const { return _config; }
    const Ownership &ownership() const { return _ownership; }
    NaptTables &tables(unsigned core) { return *_cores[core]; }

private:
    void outbound(unsigned core, Burst &burst, uint32_t now);
    void inbound(unsigned core, Burst &burst, uint32_t now);
    Session *find_or_open(unsigned core, Burst &burst, unsigned i, const FlowKey *keys,
                          bool &prefetched, uint32_t now);
    Verdict slow_path(unsigned core, Direction direction, Burst &burst, unsigned i, uint32_t now);
    Verdict translate_outbound(NaptTables &tables, FlowPacket &packet, Ipv4Header *ip,
                               uint32_t now);
    Verdict translate_inbound(unsigned core, unsigned owner, FlowPacket &packet, uint32_t now);
    unsigned owner_of_public(Endpoint outside) const;

    NaptConfig _config;
    Ownership _ownership;
    PortPool _ports;
    std::vector<std::unique_ptr<NaptTables>> _cores;
};

} // namespace nearslice
