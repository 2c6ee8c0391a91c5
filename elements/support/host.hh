// What we learn from the FastClick that we run in, through its public headers alone.
#pragma once

#include "net/burst.hh"
#include "pool/mbuf_pool.hh"
#include "support/glue.hh"

class DPDKDevice;

namespace nearslice {

/// Whether Click was started with --dpdk.
bool has_dpdk();

/// Throws unless it was.
void require_dpdk();

/// The CPU that each Click thread runs on.
std::vector<unsigned> thread_cpus();

/// The sizes of FastClick's own mbufs, with any changes from DPDKInfo.
MbufFormat host_mbuf_format();

/// A packet that owns `mbuf`, as FromDPDKDevice would make it. Null if memory has run out.
WritablePacket *wrap_mbuf(rte_mbuf *mbuf);

/// The mbuf that a packet arrived in, or null.
const rte_mbuf *mbuf_of(Packet *packet);

/// The mark that a NIC's rule gave each of a burst's packets; 0 for none.
void read_marks(const Burst &burst, Burst::Column<uint32_t> &marks);

/// The FromDPDKDevice elements that lead to an input.
std::vector<Element *> devices_upstream(Element *element, int input);

/// Of a configured FromDPDKDevice; nothing if its device is absent.
std::optional<uint16_t> port_of(Element *from_device);

struct RxQueues {
    uint16_t port;
    uint16_t descriptors;
    std::map<uint16_t, unsigned> thread_by_queue;
};

/// The queues of an initialised FromDPDKDevice.
RxQueues rx_queues(Element *from_device);

/// How many mbufs the queues and devices downstream of `source` can hold for one of its threads.
size_t mbufs_held_downstream(Element *source);

/// The files that the router is read from, and those that its elements and pcap devices read.
std::vector<std::string> input_files(Router *router);

} // namespace nearslice
