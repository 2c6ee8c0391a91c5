#pragma once

#include "loadgen/mbuf_source.hh"
#include "net/verdict.hh"
#include "support/outlet.hh"
#include "support/pool_owner.hh"

#include <click/batchelement.hh>
#include <click/task.hh>
#include <deque>

CLICK_DECLS
class LatencyMeter;

/*
=c

LoadGen(FILE [, I<keywords> RATE, LOOPS, DURATION, WARM_UP, THREADS, ...])

=s traces

replays a capture at a set rate, with a timestamp in each packet

=d

Loads FILE, and pushes its packets as Ethernet frames in DPDK buffers. FILE is a pcap, pcapng or ERF
capture, plain or compressed with gzip, zstd, xz, bzip2 or lz4; C<-> is standard input. Several
files, with spaces between them, are replayed as one capture, and a folder stands for the captures
in it, in time order. Click must run with B<--dpdk>. LoadGen polls the clock, so it keeps its
threads busy.

Loading repairs wrong checksums, fills out truncated packets with zeros, and divides frames that
are over 2,048 bytes or too long for the MTU. Each is counted in the C<trace> handler.

If a NIC is downstream, the replay starts once its link is up. With STOP, a link that does not come
up or that goes down ends the replay with an error, and Click with status 1.

The last 18 bytes of each TCP, UDP or ICMP echo payload are replaced by a stamp for LatencyMeter,
which leaves every checksum valid. That goes for IPv4 and IPv6, in fragments, and behind VLAN tags,
MPLS, PPPoE and SNAP. A shorter payload is lengthened first. Other frames go unstamped.

Every packet is scheduled against the start. After a stall, the packets that are overdue go out in
bursts of up to 32, and their stamps record how late they were. When the router stops, LoadGen
prints the requested and the achieved rate, and says if it was the bottleneck.

Keyword arguments are:

=over 8

=item RATE

The sending rate. It is in packets per second (C<200kpps>), bits per second of frames without
preamble, FCS or gap (C<10Gbps>) or with them (C<10Gbps L1>), a multiple of the capture's own speed
(C<2x>), or C<max>. Add C<poisson> to a packet or bit rate for exponential gaps. Default is C<1x>.

=item LOOPS

The number of passes over the capture, or 0 for no limit. Default is C<auto>: 1, or 0 if there is a
DURATION.

=item DURATION

Seconds after which to end, or 0 for no limit. Default is 0.

=item WARM_UP

Seconds. For this long at the start, LatencyMeter counts the packets but does not time them. LOOPS
and DURATION count from the end of the warm-up. Default is 0.

=item FRESH_FLOWS

Boolean. If true, each pass moves the higher port of every TCP and UDP packet, and so opens new
flows. Default is false.

=item TWO_WAY

Boolean. If true, LoadGen tells each connection's client from its server, and learns from the
requests that reach a LatencyMeter of this router how the chain has translated it. The server's
packets are then sent as replies: from where the requests arrived, to where they came from. A reply
that is due before its request has come back is held, and the connection's later packets wait behind
it. A reply with no request before it in the capture gets one that is made up, and counted as
warm-up. If some meters name this element as their SOURCE, it learns only from those. Default is
false, which sends every packet as it was captured.

=item INSIDE

IPv4 and IPv6 prefixes, with spaces between them. With TWO_WAY, a connection that has just one end
in these networks has its client there. By default, and for other connections, the client is the end
that opens the flow.

=item MAX_HOLD

Seconds. With TWO_WAY, a reply that has been held for this long is skipped, and so are its
connection's later replies until a request does come back. Default is 0.1.

=item SEED

Integer. The same seed gives the same Poisson gaps. Default is 1.

=item THREADS

Integer. Divides the flows among this many threads, from the element's own upwards. Both directions
of a flow stay on one thread, and RATE is that of all together. Default is 1.

=item KEEP_CHECKSUMS

Boolean. If true, wrong checksums stay wrong. Default is false.

=item OVERSIZED

What becomes of a frame that is too long: C<segment> it into TCP segments or IP fragments of 1,500
bytes at most, C<cut> it to one such packet, or C<skip> it. Default is C<segment>.

=item MTU

Bytes, from 576. A frame is too long if it has more behind its Ethernet header and one VLAN tag.
Short frames are padded to 60 bytes. With 0, neither rule applies. Before a NIC, af_packet or
af_xdp, the default is the MTU of the port's FromDPDKDevice, or else 1,500. Elsewhere it is 0.

=item LINK_TIMEOUT

Seconds to wait for the link of a NIC, or the peer of a memif or vhost device. 0 ignores the link.
Default is 10.

=item BACKPRESSURE

Boolean. If true, packets wait unstamped while the ToDPDKDevice at the output is full, where it
would queue and then drop them. The output must lead straight to that element, which nothing else
may feed, and FastClick must have its software queue. Default is true for a NIC, with a warning if
that is not so. A virtual device that is full stands for a receiver that is too slow, so there the
default is false.

=item MAX_GAP

Seconds. A longer silence in the capture is shortened to this. Default is 1.

=item MEMORY

The most memory for the trace, like C<512M>. A larger trace is read while it is sent, by a thread on
a CPU that DPDK does not use, if there is one. Default is C<auto>: half of what is available.

=item MAX_DECOMPRESSED

The most that a compressed FILE may expand to. Default is C<auto>: 512 MiB or 500 times its size,
whichever is more.

=item STREAM

Integer from 0 to 126. The number in the stamps of the first thread; the others follow. By default a
router's LoadGens are numbered from 0. Set it where several processes send to one meter.

=item CLOCK

A TestLink, whose clock to use in place of the machine's.

=item POOL

A SlicePool or CacheDirector to take buffers from. With a CacheDirector, and a ring device between
the two, LoadGen's core stands in for a NIC's DMA. A SlicePool needs THREADS 1. By default LoadGen
has stock pools of its own.

=item COPY

Boolean. If true, every frame is copied whole. Default is false, and payloads are then not copied
where nothing can change them: in a one-way replay without POOL, whose output leads straight to the
ToDPDKDevice of a NIC, or of a null, pcap, af_packet or tap device. Nothing else may feed that
element. A truncated frame then costs only its captured bytes. One with 256 or more of those waits
in an mbuf of its own, if all such frames fit in DPDK's memory and in MEMORY, and there are no
FRESH_FLOWS. A frame whose mbuf is still in flight is copied.

=item QUEUE

Integer. The receive queue whose pool to use, if POOL is a CacheDirector. Further threads use the
following queues. Default is 0.

=item ACTIVE

Boolean. If false, wait for the C<start> or C<active> handler. Default is true.

=item STOP

Boolean. If true, stop the driver after the last packet and DRAIN. Default is false.

=item DRAIN

Seconds. If the router has a LatencyMeter, STOP waits until no packet of ours has reached one for
this long. Default is 0.1.

=item QUIET

Boolean. If true, print the rates only if the generator was the bottleneck. Default is false.

=back

=h start write-only

Starts the replay, as writing true to C<active> does.

=h active read/write

Whether the replay may run. Writing false pauses it and frees its threads, and true resumes it. The
replay's clock stands still meanwhile, so no packets become overdue, and the pause counts towards
neither DURATION nor the rates. Another thread may send one more burst after the write.

=h rate read/write

The sending rate, as for RATE. A new rate applies from the next packet, and packets that were
overdue are not made up for. The rates and the bottleneck that other handlers give are from the last
change. The gaps keep the pattern that the trace was loaded with: a replay that started at a
multiple like C<1x> takes only multiples and C<max>, and no other replay takes a multiple. One that
started at an even bit rate does not take C<poisson>.

=h done read-only

Whether the last packet has been sent.

=h count read-only

The number of packets sent.

=h drop_reasons read-only

As JSON, the number of those that Click had no memory to carry, as C<no_buffer>.

=h requested_pps, achieved_pps read-only

The packet rate that the schedule asked for, and the rate at which the packets really left.

=h bottleneck read-only

What held the achieved rate over 0.1% below the request: C<core>, C<buffers> or C<trace>. It is
C<link> if the device was full for over 0.1% of the time, and otherwise C<none>.

=h link_failed read-only

Whether the link stayed down beyond LINK_TIMEOUT, or was lost during the replay.

=h two_way read-only

As JSON, the number of replies that were sent, held and skipped, the number of requests that were
held and made up, and the longest hold. It is C<null> without TWO_WAY.

=h zero_copy read-only

As JSON, the number of C<resident_frames>, which have mbufs of their own. It is C<null> if every
frame is copied whole.

=h summary read-only

The counts and rates as JSON.

=h trace read-only

What loading did to the capture, the memory that it takes and whether it streams, as JSON.

=e

  gen :: LoadGen(campus.pcap, RATE 10Gbps, DURATION 5, STOP true) -> ToDPDKDevice(0);
  FromDPDKDevice(0) -> meter :: LatencyMeter(SOURCE gen);

=a LatencyMeter, TestLink, CacheDirector, SlicePool
*/
class LoadGen : public BatchElement {
public:
    LoadGen() { in_batch_mode = BATCH_MODE_YES; }
    ~LoadGen() override;

    const char *class_name() const override { return "LoadGen"; }
    const char *port_count() const override { return PORTS_0_1; }
    const char *processing() const override { return PUSH; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;
    int initialize(ErrorHandler *errh) override CLICK_COLD;
    void cleanup(CleanupStage stage) override CLICK_COLD;
    void add_handlers() override CLICK_COLD;
    bool get_spawning_threads(Bitvector &threads, bool is_output, int port) override;

    bool run_task(Task *task) override;

    /// Returns the plan, once the element is configured.
    const nearslice::ReplayPlan &plan() const { return _plan; }

    /// Returns the counts of all threads, once the element is initialised.
    nearslice::ReplayCounts counts() const;

private:
    /// The task and the source of one thread, which sends one shard of the trace.
    struct alignas(nearslice::line_bytes) Shard : Task {
        using Task::Task;

        std::optional<nearslice::MbufSource> source;
        uint64_t no_buffer = 0;
        uint64_t paused_ns = 0; ///< how far its replay's clock is behind the machine's
        std::optional<uint64_t> paused_at_ns;
        std::optional<nearslice::Rate> new_rate;
        std::atomic<bool> has_orders{false};
        bool done = false;
        bool drains = false;

        std::optional<uint64_t> link_due_ns; ///< when it gives up waiting for the link
        bool has_link = false;
        std::atomic<uint64_t> given{0};
        uint64_t given_when_not_full = 0;
        nearslice::Outlet::Count device_count;
        std::optional<uint64_t> full_at_ns;
        uint64_t device_full_ns = 0;
        std::optional<uint64_t> last_backlog; ///< once it has given all its packets
        uint64_t backlog_since_ns = 0;
    };

    void choose_streams(int wanted);
    rte_mempool *pool_for(unsigned shard, ErrorHandler *errh);
    void listen_to_meters();
    void change_rate(const std::string &text);
    void set_active(bool active);
    bool take_orders(Shard &shard);
    bool has_link(Shard &shard);
    void report_link(const std::string &fault);
    uint64_t backlog(Shard &shard);
    bool device_is_full(Shard &shard);
    bool has_flushed(Shard &shard);
    void send(Shard &shard, const nearslice::MbufSource::Mbufs &mbufs, unsigned count);
    void finish(Shard &shard);
    bool drained();

    nearslice::ReplayPlan _plan;
    nearslice::Clock _clock;
    nearslice::PoolOwner *_owner = nullptr;
    unsigned _queue = 0;
    bool _stop = false;
    bool _copies = false;
    bool _quiet = false;
    Timestamp _drain = Timestamp::make_msec(100);

    std::optional<nearslice::Outlet> _outlet;
    Timestamp _link_timeout = Timestamp::make_sec(10);
    bool _watches_links = false;
    bool _backpressure = false;
    std::atomic<bool> _link_failed{false};
    std::atomic<size_t> _shards_flushing{0};

    nearslice::SpinLock _orders_lock; ///< for the next two, and each shard's new rate
    std::atomic<bool> _active{true};
    std::string _rate_text;

    std::optional<nearslice::ReplayTrace> _trace;
    size_t _warnings_given = 0;
    std::vector<nearslice::MbufPool> _own_pools;
    std::deque<Shard> _shards;
    std::atomic<unsigned> _shards_done{0};
    std::vector<LatencyMeter *> _meters;
    uint64_t _arrivals = 0;
    uint64_t _checked_ns = 0;
    uint64_t _quiet_since_ns = 0;
};

CLICK_ENDDECLS
