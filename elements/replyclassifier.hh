#pragma once

#include "balancer/reply_matcher.hh"
#include "support/burst_element.hh"

CLICK_DECLS

/*
=c

ReplyClassifier(PUBLIC, ... [, I<keywords> BACKEND])

=s nat

tells replies from requests on one link

=d

Takes IPv4 and IPv6 packets whose IP header annotation is set, from a link that carries both
directions of a NAPT and a FlowBalancer. Requests leave on output 0, and replies on output 1.

An IPv4 reply is one that is sent to a public address. IPv6 is not translated, so its replies are
those that come from a backend, and ICMPv6 errors about packets that were sent to one.

Keyword arguments are:

=over 8

=item PUBLIC

An address, a prefix or a range, as for NAPT's ADDRESS. It may be repeated.

=item BACKEND

An IPv6 backend, as for FlowBalancer. It may be repeated. To include those that a handler will add
later, give a prefix that holds nothing but backends.

=back

Packets are dropped as C<bad_ip_header> if they have no IP header annotation.

=h count, drops, drop_reasons read-only

The packets passed on, the packets dropped, and the drops by reason, as for RouteLookup.

=h reset_counts write-only

Sets those counts to zero.

=e

  from_link -> CheckFrame(IPV6 true)
      -> side :: ReplyClassifier(203.0.113.0/28, BACKEND 2001:db8::1);
  side [0] -> nat :: NAPT(203.0.113.0/28) -> lb :: FlowBalancer(10.1.0.1, 2001:db8::1) -> to_link;
  side [1] -> [1] lb [1] -> [1] nat [1] -> to_link;

=a NAPT, FlowBalancer, IPClassifier
*/
class ReplyClassifier : public nearslice::BurstElement {
public:
    ReplyClassifier() : BurstElement(Access::reads) {}

    const char *class_name() const override { return "ReplyClassifier"; }
    const char *port_count() const override { return "1/2"; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;

    void push_burst(int port, nearslice::Burst &burst, nearslice::Condition condition) override;

private:
    nearslice::ReplyMatcher _matcher;
};

CLICK_ENDDECLS
