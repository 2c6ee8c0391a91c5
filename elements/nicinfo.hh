#pragma once

#include "port/link_watch.hh"
#include "support/glue.hh"

#include <click/timer.hh>
#include <map>

CLICK_DECLS

/*
=c

NICInfo

=s netdevices

fits FastClick's devices to the NICs and the server, and watches their links

=d

Gives every FromDPDKDevice and ToDPDKDevice these settings, unless it has its own:

=over 8

=item NUMA false

FastClick takes thread numbers for CPU numbers when it looks for the threads of a NIC's NUMA node.
On two sockets, that leaves half of the threads idle, or all but one.

=item MODE none

For a NIC that has no RSS, such as virtio.

=item NDESC

For a NIC that needs more descriptors than FastClick gives it, such as vmxnet3.

=back

It also raises DPDKInfo's NB_MBUF, if FastClick's own pools could not fill every queue. It leaves
NB_SOCKET_MBUF alone.

Once the router runs, NICInfo prints a line for each NIC, with its driver, node, queues and
descriptors. It says if threads run on another node than the NIC, and when a link is down or comes
up. Click must run with B<--dpdk>.

=h link_losses read-only

How often a NIC's link has gone down after it had been up.

=e

  NICInfo;
  FromDPDKDevice(0) -> EtherMirror -> ToDPDKDevice(0, BURST 1);

=a CacheDirector, LoadGen, FromDPDKDevice, ToDPDKDevice, DPDKInfo
*/
class NICInfo : public Element {
public:
    const char *class_name() const override { return "NICInfo"; }
    int configure_phase() const override { return CONFIGURE_PHASE_INFO; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;
    int initialize(ErrorHandler *errh) override CLICK_COLD;
    void cleanup(CleanupStage) override { _nics.clear(); }
    void add_handlers() override CLICK_COLD;

    void run_timer(Timer *timer) override;

private:
    struct Nic {
        std::optional<nearslice::LinkWatch> link;
        bool told_up = true;
    };

    size_t fit(Element *device, bool receives);
    void announce(uint16_t port) const;

    std::map<uint16_t, Nic> _nics;
    Timer _news{this};
};

CLICK_ENDDECLS
