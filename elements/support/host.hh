// What we learn from the FastClick that we run in, through its public headers alone.
#pragma once

#include "net/burst.hh"
#include "pool/mbuf_pool.hh"
#include "support/glue.hh"

namespace nearslice {

/// Returns whether Click was started with --dpdk.
bool has_dpdk();

/// Throws unless it was.
void require_dpdk();

/// Makes Click end with status 1, after it has cleaned up.
void fail_at_exit();

/// Returns the CPU that each Click thread runs on.
std::vector<unsigned> thread_cpus();

/// Returns the sizes of FastClick's own mbufs, with any changes from DPDKInfo.
MbufFormat host_mbuf_format();

/// Returns a packet that owns `mbuf`, as FromDPDKDevice would make it, or null if memory has run
/// out.
WritablePacket *wrap_mbuf(rte_mbuf *mbuf);

/// A packet that goes straight to a ToDPDKDevice needs no annotations.
enum class Annotations { cleared, unset };

/// Returns a batch of packets that own `mbufs`, or null. It frees the mbufs for which there was no
/// memory.
PacketBatch *wrap_mbufs(rte_mbuf *const *mbufs, unsigned count,
                        Annotations annotations = Annotations::cleared);

/// Frees a packet, and returns an mbuf with its data: its own if it has one, as ToDPDKDevice would
/// send it. Returns null if memory has run out.
rte_mbuf *unwrap_packet(Packet *packet);

/// Returns the mbuf that a packet arrived in, or null.
const rte_mbuf *mbuf_of(Packet *packet);

/// Reads the mark that a NIC's rule gave each of a burst's packets. A packet without one gets 0.
void read_marks(const Burst &burst, Burst::Column<uint32_t> &marks);

/// Returns all of a router's FromDPDKDevice elements.
std::vector<Element *> all_devices(Router *router);

/// Returns the FromDPDKDevice elements whose packets can reach an input. An ICMP error about a
/// packet is not that packet.
std::vector<Element *> devices_upstream(Element *element, int input);

/// Returns the text of another element's keyword argument, which is empty if it has none.
String argument_of(Element *element, const char *keyword);

/// Returns the port of a FromDPDKDevice or ToDPDKDevice, or nothing if its device is absent.
std::optional<uint16_t> port_of(Element *device);

/// Returns the arguments that DPDK was given for a port's device, with commas between them.
std::string device_arguments(uint16_t port);

struct RxQueues {
    uint16_t port;
    uint16_t descriptors;
    uint16_t tx_descriptors; ///< of the same port
    std::map<uint16_t, unsigned> thread_by_queue;
};

/// Returns the queues of an initialised FromDPDKDevice.
RxQueues rx_queues(Element *from_device);

/// Returns the elements that packets from any of `sources` can reach.
std::vector<Element *> elements_downstream(const std::vector<Element *> &sources);

/// Returns how many mbufs the queues and devices downstream of `sources` can hold for one of their
/// threads.
size_t mbufs_held_downstream(const std::vector<Element *> &sources);

/// Returns the files that the router is read from, and those that its elements and pcap devices
/// read.
std::vector<std::string> input_files(Router *router);

} // namespace nearslice
