#pragma once

#include "support/glue.hh"

#include <map>

struct rte_flow;

CLICK_DECLS

/*
=c

PortControl

=s netdevices

reports on DPDK's ports, and sets their rules, RSS and links

=d

Lets a script or a ControlSocket look after the ports of this router's FromDPDKDevice elements. It
is how C<nearslice metron agent> drives its primary process. Each write starts with a port's number.
Click must run with B<--dpdk>.

=h ports read-only

As JSON, a list with each port's driver, MAC address, link, speed, queues and counts.

=h add_rules write-only

Takes the port, and then a line for each rule, with a number for it and its text in testpmd's
syntax. A rule can match C<eth>, C<ipv4>, C<tcp> and C<udp>, and its actions are C<queue>, C<mark>,
C<jump>, C<count> and C<drop>. If one is refused, none is added.

=h remove_rules write-only

Takes the port, and the numbers of rules.

=h rss write-only

Takes the port, and the queues that RSS is to spread packets over. It does nothing on a port that
has no RSS.

=h link write-only

Takes the port, and whether its link is to be up.

=e

  FromDPDKDevice(0, N_QUEUES 2) -> Discard;
  ports :: PortControl;
  Script(write ports.rss 0 1);

=a NICInfo, QueuePoller, CacheDirector
*/
class PortControl : public Element {
public:
    const char *class_name() const override { return "PortControl"; }
    const char *port_count() const override { return PORTS_0_0; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;
    int initialize(ErrorHandler *errh) override CLICK_COLD;
    void cleanup(CleanupStage stage) override CLICK_COLD;
    void add_handlers() override CLICK_COLD;

private:
    using Rules = std::map<uint64_t, rte_flow *>;

    uint16_t take_port(String &text) const;
    void add_rules(uint16_t port, const std::string &lines);
    void remove_rule(uint16_t port, uint64_t number);

    std::map<uint16_t, Rules> _rules_by_port;
};

CLICK_ENDDECLS
