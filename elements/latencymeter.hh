#pragma once

#include "base/clock.hh"
#include "loadgen/meter.hh"
#include "support/glue.hh"
#include "trace/pcap_writer.hh"

#include <click/batchelement.hh>
#include <click/sync.hh>

CLICK_DECLS

/*
=c

LatencyMeter([I<keywords> CAPTURE])

=s traces

measures the latency and throughput of LoadGen's packets

=d

Takes Ethernet frames, reads the stamp that LoadGen put in each, and records the time since it was
sent. Frames go on to the output if there is one, and are freed otherwise. It must run in the same
process as the LoadGen, on any threads.

Every sample counts. Percentiles are within 0.1% of a true sample, and the minimum, maximum and
mean are exact. Frames without a stamp count towards throughput only.

Keyword arguments are:

=over 8

=item CAPTURE

A file name. Also write every frame there as pcap. The file is complete when
the router stops. Writing delays the frames that follow, so do not trust the latency of such a run.

=back

=h count read-only

The number of frames received.

=h unstamped read-only

The number that had no stamp.

=h min, mean, max read-only

Latency in nanoseconds. Empty without samples.

=h percentile read-only

Takes a number from 0 to 100, and returns that percentile of the latency in nanoseconds.

=h summary read-only

As JSON: the counts, the throughput, the latency from both the actual and the scheduled send time,
and points of its distribution.

=e

  FromDPDKDevice(0) -> meter :: LatencyMeter;
  DriverManager(wait 10s, print $(meter.percentile 99.9));

=a LoadGen
*/
class LatencyMeter : public BatchElement {
public:
    const char *class_name() const override { return "LatencyMeter"; }
    const char *port_count() const override { return "1/0-1"; }
    const char *processing() const override { return PUSH; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;
    void cleanup(CleanupStage stage) override CLICK_COLD;
    void add_handlers() override CLICK_COLD;

    void push(int port, Packet *packet) override;
    void push_batch(int port, PacketBatch *batch) override;

private:
    void measure(const Packet *packet, uint64_t now_ns);
    nearslice::Meter total() const;
    static int read_percentile(int, String &text, Element *element, const Handler *,
                               ErrorHandler *errh);

    const nearslice::NanoClock &_clock = nearslice::NanoClock::get();
    per_thread<nearslice::Meter> _meters;
    std::optional<nearslice::PcapWriter> _capture;
    SimpleSpinlock _capture_lock;
};

CLICK_ENDDECLS
