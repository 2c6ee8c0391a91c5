#pragma once

#include "base/clock.hh"
#include "loadgen/meter.hh"
#include "support/glue.hh"

#include <click/batchelement.hh>

CLICK_DECLS

/*
=c

LatencyMeter([I<keywords> SOURCE, SAMPLES, CAPTURE, ...])

=s traces

measures the latency and throughput of LoadGen's packets

=d

Takes Ethernet frames, reads the stamp that LoadGen put in each, and records the time since it was
sent. Frames go on to the output if there is one, and are freed otherwise. It runs on any threads,
in the LoadGen's process or in another on the same machine.

Every sample counts. Percentiles are within 0.1% of a true sample, and the minimum, maximum and mean
are exact. Frames without a stamp count towards throughput only.

Keyword arguments are:

=over 8

=item SOURCE

A LoadGen in this router whose packets all come here; it may be given several times. Other
generators' packets are then foreign. Without it, C<lost> cannot include packets after the last one
that came.

=item SAMPLES

A file name. Write every sample there as CSV when the router stops.

=item SAMPLES_HELD

Integer. Memory is set aside for this many samples, at 32 bytes each. Each time that it fills, the
meter pauses to write them out, which delays the frames that follow. Default is 2,000,000.

=item CLOCK

A TestLink, whose clock to use in place of the machine's.

=item CAPTURE

A file name. Also write every frame there as pcap. The file is complete when the router stops.
Writing delays the frames that follow, so do not trust the latency of such a run.

=back

=h count read-only

The number of frames received.

=h samples, warm_up, unstamped read-only

The number of those that were timed, that were LoadGen's warm-up, and that had no valid stamp.

=h lost read-only

The number of packets stamped for timing of which no copy has come.

=h duplicated read-only

The number of copies after the first. Each is a sample too.

=h reordered read-only

The number of first copies that reached a thread after a later packet from the same generator
thread, as in RFC 4737.

=h foreign read-only

The number of frames that the generator did not send. Without SOURCE, only TCP, UDP and ICMP echo
can be told to be foreign.

=h min, mean, max read-only

The least, mean and greatest latency, in nanoseconds. They are empty if there are no samples.

=h percentile read-only

Takes a number from 0 to 100, and returns that percentile of the latency in nanoseconds.

=h directions read-only

As JSON, the samples and the latency of the requests and of the replies. It is C<null> unless
LoadGen has TWO_WAY.

=h series read-only

As CSV, the packets and the latency of each second from the first arrival.

=h summary read-only

As JSON: the counts, the throughput, the latency from both the actual and the scheduled send time,
that of each direction, points of its distribution, and the series.

=h reset write-only

Starts the counts, the latencies and the series again. Packets that are on their way count when they
arrive, or as lost if they never do. The SAMPLES and CAPTURE files go on.

=e

  FromDPDKDevice(0) -> meter :: LatencyMeter;
  DriverManager(wait 10s, print $(meter.percentile 99.9));

=a LoadGen, TestLink
*/
class LatencyMeter : public BatchElement {
public:
    const char *class_name() const override { return "LatencyMeter"; }
    const char *port_count() const override { return "1/0-1"; }
    const char *processing() const override { return PUSH; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;
    int initialize(ErrorHandler *errh) override CLICK_COLD;
    void cleanup(CleanupStage stage) override CLICK_COLD;
    void add_handlers() override CLICK_COLD;

    void push(int port, Packet *packet) override;
    void push_batch(int port, PacketBatch *batch) override;

    bool has_source(const Element *generator) const {
        return std::count(_sources.begin(), _sources.end(), generator);
    }

    /// Call it once this element is configured, and before packets come.
    void report_to(nearslice::Returns *returns) { _meter->report_to(returns); }

    uint64_t received_but_foreign() const {
        const nearslice::ArrivalCounts all = _meter->counts();
        return all.received - all.foreign;
    }

private:
    void check_files() const;
    std::optional<nearslice::ReplayCounts> sent() const;
    nearslice::ArrivalCounts counts() const { return _meter->counts(sent()); }
    nearslice::Measurements measurements() const { return _meter->measurements(sent()); }

    nearslice::Clock _clock;
    Vector<Element *> _sources;
    nearslice::MeterFiles _files;
    std::optional<nearslice::Meter> _meter;
};

CLICK_ENDDECLS
