#pragma once

#include "pool/shared_map.hh"
#include "slice/probe.hh"
#include "support/glue.hh"

CLICK_DECLS

/*
=c

SliceInfo([I<keywords> METHOD, PROFILE, INSIST, SIMULATE])

=s information

chooses how last-level-cache slices are found

=d

Sets up the slice map that CacheDirector, SlicePool and SliceCheck share. Without a SliceInfo they
use the defaults. There can be only one, and Click must run with B<--dpdk>.

Whatever the source of the map, the order of the slices is timed at start-up from the CPU of each
Click thread, which takes a second or less for each core. A secondary process measures nothing: it
takes the primary's map, whatever its own SliceInfo says.

Keyword arguments are:

=over 8

=item METHOD

How the map is found. C<function> uses a built-in function of the physical address, and needs root
on bare metal. C<counters> solves for the function, and also needs an uncore PMU. C<timing> needs
nothing, and C<per-line> is timing that does not look for a period. C<auto> rechecks this machine's
cached profile, and without one tries C<function>, C<counters> and C<timing> in that order. A method
that does not work falls back to timing, with a warning. Default is C<auto>.

=item PROFILE

A file from C<nearslice probe>, or the name of a built-in function. One that is damaged, newer or of
another machine is an error. One that timing does not bear out falls back to METHOD, with a warning.

=item INSIST

Boolean. If true, use the function of PROFILE without asking timing to bear it out, in a guest too.
It needs root, for physical addresses. Handlers give the method as C<assumed>. Default is false.

=item SIMULATE

Integer, a power of two from 2 to 64. Measure nothing, ignore the other keywords, and make up a map
of this many slices in which CPU I<n> is nearest slice I<n>. It is for tests, and handlers give the
method as C<simulated>. Default is 0, which measures.

=back

=h method read-only

How the map was found: C<function>, C<counters>, C<timing>, C<timing-per-line>, C<simulated>,
C<assumed>, or C<none> if no slices showed.

=h fallback read-only

Why the METHOD or PROFILE asked for is not in use. Empty if it is.

=h slices read-only

The number of slices.

=h summary read-only

The map as JSON, with each CPU's latency to each slice.

=h remeasure read-only

Times the cache again and returns the result as C<summary> would, or C<null> unless the method is
C<timing>. It shows whether a virtual CPU has moved. The map in use stays as it is. This stalls
every thread in turn, so read it after the traffic.

=a CacheDirector, SlicePool, SliceCheck, DPDKInfo
*/
class SliceInfo : public Element {
public:
    const char *class_name() const override { return "SliceInfo"; }
    int configure_phase() const override { return CONFIGURE_PHASE_INFO; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;
    int initialize(ErrorHandler *errh) override CLICK_COLD;
    void add_handlers() override CLICK_COLD;

    /// Returns the process's map, measured on first use if no SliceInfo has chosen one.
    static nearslice::SliceMap &map();

    /// Returns the primary's pools if this is a secondary process.
    static const std::vector<nearslice::SharedPool> &shared_pools();

    /// Puts a CPU that no thread has into the map. Call it while configuring.
    static void also_measure(unsigned cpu);

private:
    nearslice::MapChoice _choice;
    unsigned _simulated_slices = 0;
};

CLICK_ENDDECLS
