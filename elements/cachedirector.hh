#pragma once

#include "support/host.hh"
#include "support/pool_owner.hh"

#include <click/timer.hh>

CLICK_DECLS

/*
=c

CacheDirector([DEVICE, ... , I<keywords> PLACEMENT, DRIFT, OFFSET, SIZE, SECONDARY, CPUS])

=s netdevices

receives each header into the cache slice nearest its core

=d

Gives each receive queue of each DEVICE, a FromDPDKDevice, a pool of mbufs for the core that polls
it. With no DEVICE it takes every FromDPDKDevice, and all of a core's queues share one pool. Between
mbufs, cache lines are skipped until the line that a NIC writes the header to falls in a slice that
the core wants. The mbufs themselves are ordinary DPDK mbufs, so any driver can use them.

It prints a line for each device, with the layout, the slice map, the queues and their CPUs. It also
says if a device copies packets, if a device is left unplaced, and if packets go to another core
before their work is done, because placement cannot help those. It warns of CPUs on another NUMA
node than their NIC, and of threads that FastClick leaves idle.

CacheDirector stops and restarts each port once, before any packet is read. It puts the RSS table
and the rules of FLOW_RULES_FILE back, but the link drops, and a memif peer must reconnect. A
FastClick with the hook in C<patches/> takes the pools before the port first starts, and there is no
restart.

CacheDirector belongs in the primary process. Its pools serve secondary processes too.

Keyword arguments are:

=over 8

=item PLACEMENT

The slices that headers are placed in. C<nearest>, C<nearest->I<k> and C<nearest-half> use one, I<k>
or half of the slices, those nearest each core. C<slices:0+4> uses the slices listed. C<farthest>
uses the slowest, as the control for experiments. C<stock> makes pools of the same size with DPDK's
own layout.

C<auto> tries C<stock>, C<nearest> and C<nearest-half> on the traffic while it forwards, and keeps
C<stock> unless the pipeline is clearly faster under another. Each core chooses for itself, tries
again now and then, and prints its choice when that changes. A core has a pool in each layout, so
C<auto> takes at least 3.2 times the memory of C<stock>; it leaves out a layout for which DPDK has
no room. On a machine where timing shows no slices, every choice gives C<stock>, and says so.
Default is C<auto>.

=item DRIFT

Whether each pool follows its core when a hypervisor moves the virtual CPU to another physical one.
It is C<on>, C<off>, or C<auto>, which is on in a virtual machine. Short steps between polls time
the slices and move free mbufs, which takes about 0.3% of the core. The port keeps running. Such a
pool takes at least six times L2's size. Default is C<auto>.

=item OFFSET

Integer. Place the cache line that holds this byte of the frame: 64, say, for the inner headers of
VXLAN. Default is 0.

=item SIZE

Integer. The number of mbufs in each of a core's pools. The default covers the core's receive
descriptors, the pool's caches, and every Queue, Pipeliner, NAPT, FlowBalancer, ToDPDKDevice and
ToDPDKRing downstream. Set it if other elements hold packets.

=item SECONDARY

Boolean. True if secondary processes poll the queues, each on the CPU of the thread that has it
here, as Metron's do. The pools then have room for 6,144 mbufs downstream. They keep the layout
that you name, and do not follow drift. C<auto> cannot see the other processes' work, so it keeps
C<stock>. Default is false.

=item CPUS

A list of CPUs, one for each queue of each device, separated by spaces. It means that secondary
processes poll the queues on those CPUs, and implies SECONDARY.

=back

=h placement read-only

The layout in use, which is never C<auto>. If the cores have chosen differently, it is that of most.

=h trials read-only

Under C<auto>, a line for each core and layout, like C<cpu 2 nearest gain +2.9% (+0.5% to +5.3%)
chosen>. The gain is the share of the pipeline's time that the layout saved over C<stock> in the
last trial, with its 99% interval.

=h pin write-only

Takes one of the layouts that are tried. Every core then keeps to it, and has no more trials until
you write C<auto>.

=h slices read-only

A line for each core, with the current target slices of its pool.

=h drift read-only

C<following> if the pools follow drift, and otherwise the reason why they do not.

=h moves read-only

How many times the pools have changed slices.

=h move write-only

Takes slice numbers, and moves pools that follow drift there until they next measure. It is meant
for tests.

=h reason read-only

Why C<auto> chose that layout, or why the layout asked for was not used.

=h bytes read-only

The size of the arenas, in bytes.

=h available read-only

The number of free mbufs, in all layouts.

=h binding read-only

How the queues got their pools: C<by restarting the port>, or C<before the port started>.

=h queues read-only

A line for each queue: its number, thread, CPU and pool, and with several devices its device.

=h summary read-only

The layout, the pools, their trials and the slice map as JSON.

=e

  require(package "nearslice");
  FromDPDKDevice(0, NUMA false) -> EtherMirror -> ToDPDKDevice(0, BURST 1);
  CacheDirector;

=a NICInfo, SliceInfo, SliceCheck, SlicePool, FromDPDKDevice
*/
class CacheDirector : public nearslice::PoolOwner {
public:
    const char *class_name() const override { return "CacheDirector"; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;
    int initialize(ErrorHandler *errh) override CLICK_COLD;
    void cleanup(CleanupStage stage) override CLICK_COLD;
    void add_handlers() override CLICK_COLD;
    void run_timer(Timer *timer) override;

    rte_mempool *queue_pool(unsigned queue) const override;

private:
    struct Device {
        Element *element;
        std::optional<uint16_t> port{};
        nearslice::RxQueues queues{};
        std::map<unsigned, unsigned> cpu_by_queue{};
    };

    static void say(const std::string &text);

    bool is_keyword_argument(String argument) const;
    int read_devices(const Vector<String> &lists, ErrorHandler *errh);
    void read_cpus(const std::string &text);
    std::vector<Element *> device_elements() const;
    rte_mempool *answer_hook(uint16_t port, uint16_t queue, uint16_t descriptors);
    void assign_cpus(ErrorHandler *errh);
    void make_pools(uint16_t min_descriptors, ErrorHandler *errh);
    void bind_pools(ErrorHandler *errh) const;
    void announce();
    std::string queue_lines() const;

    std::vector<Device> _devices;
    std::vector<unsigned> _secondary_cpus;
    bool _for_secondaries = false;
    bool _hooked = false;
    std::exception_ptr _failure;
    Timer _news{this};
    std::map<unsigned, std::string> _told_choices; ///< by CPU
    std::vector<Element *> _may_hand_over;         ///< until each has been reported
};

CLICK_ENDDECLS
