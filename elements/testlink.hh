#pragma once

#include "base/clock.hh"
#include "support/glue.hh"

#include <click/batchelement.hh>
#include <click/task.hh>
#include <map>

CLICK_DECLS

/*
=c

TestLink([I<keywords> DELAY, DROP, DUPLICATE, REORDER, HOLD, STALL_AT, STALL, TICK])

=s traces

delays, drops, copies and reorders packets on a simulated clock

=d

Simulates a link whose every fault is known, for checking a measurement set-up. It has a clock of
its own, which LoadGen and LatencyMeter use when their CLOCK names it, so their figures are exact,
and the same on every run. Those figures are simulated. All three elements must be on one thread.

The clock stands still while packets come in. Otherwise it moves to the next multiple of TICK, or to
when a packet is due out, if that is sooner. Packets are counted from 1.

Keyword arguments are:

=over 8

=item DELAY

Seconds that a packet takes. Given several times, packets take the delays in turn. Default is 0.

=item DROP, DUPLICATE, REORDER

Integers. Every packet whose number is a multiple of DROP is dropped. Of the rest, those at
multiples of DUPLICATE come out twice, and those at multiples of REORDER take HOLD longer. Default
is 0, for none.

=item HOLD

Seconds. The further delay of a packet that REORDER chooses. Default is 0.001.

=item STALL_AT, STALL

Seconds. STALL_AT after the first packet, the clock jumps by STALL, as if the machine had stopped.
Default is no stall.

=item TICK

Seconds. The longest step of the clock. Default is one microsecond.

=back

=h count read-only

The number of packets that came in.

=h dropped, duplicated, held read-only

The number of packets that DROP, DUPLICATE and REORDER chose.

=e

  gen :: LoadGen(campus.pcap, RATE 100kpps, CLOCK link, STOP true)
      -> link :: TestLink(DELAY 25us, DROP 1000)
      -> meter :: LatencyMeter(SOURCE gen, CLOCK link);

=a LoadGen, LatencyMeter
*/
class TestLink : public BatchElement {
public:
    TestLink() : _task(this) {}

    const char *class_name() const override { return "TestLink"; }
    const char *port_count() const override { return PORTS_1_1; }
    const char *processing() const override { return PUSH; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;
    int initialize(ErrorHandler *errh) override CLICK_COLD;
    void cleanup(CleanupStage stage) override CLICK_COLD;
    void add_handlers() override CLICK_COLD;

    void push(int port, Packet *packet) override;
    void push_batch(int port, PacketBatch *batch) override;
    bool run_task(Task *task) override;

    nearslice::Clock clock() const { return nearslice::Clock(&_now_ns); }

private:
    struct Fault {
        uint64_t every = 0;
        uint64_t count = 0;

        bool strikes(uint64_t number) {
            const bool chosen = every && number % every == 0;
            count += chosen;
            return chosen;
        }
    };

    void advance();

    Vector<Timestamp> _delays;
    Timestamp _hold = Timestamp::make_msec(1);
    Timestamp _stall_at;
    Timestamp _stall;
    Timestamp _tick = Timestamp::make_usec(1);
    Fault _drop;
    Fault _duplicate;
    Fault _reorder;

    Task _task;
    uint64_t _now_ns = nearslice::ns_per_second;
    uint64_t _stall_at_ns = UINT64_MAX;
    uint64_t _count = 0;
    uint64_t _count_seen = 0;
    std::multimap<uint64_t, Packet *> _in_flight; ///< by the time at which each is due out
};

CLICK_ENDDECLS
