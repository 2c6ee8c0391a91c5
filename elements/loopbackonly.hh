#pragma once

#include "support/glue.hh"

CLICK_DECLS

/*
=c

LoopbackOnly

=s information

keeps a router from starting where others could reach its sockets

=d

Fails, before any other element is configured, unless Click runs in a network namespace of its own
in which no interface but loopback is up. It is for a router with a server that listens on every
interface and asks for no password, as Metron's own agent does. DPDK's ports work in any namespace.

=e

  LoopbackOnly;
  ControlSocket(TCP, 7777);

=a ControlSocket
*/
class LoopbackOnly : public Element {
public:
    const char *class_name() const override { return "LoopbackOnly"; }
    int configure_phase() const override { return CONFIGURE_PHASE_FIRST; }

    int configure(Vector<String> &conf, ErrorHandler *errh) override CLICK_COLD;
};

CLICK_ENDDECLS
