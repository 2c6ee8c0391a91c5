// Simple forwarding: swap the MAC addresses and send the frame back.
// A library: it defines Chain, for Ethernet frames in and out.

elementclass Chain {
    input -> EtherMirror -> output;

    print_drops :: Script(TYPE PASSIVE);        // it drops nothing
}
