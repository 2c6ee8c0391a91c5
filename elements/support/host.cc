#include "support/host.hh"

#include "base/text.hh"
#include "support/click_compat.hh"
#include "support/replay_arguments.hh"
#include "support/stateful_element.hh"

#include <click/args.hh>
#include <click/bitvector.hh>
#include <click/dpdkdevice.hh>
#include <click/routervisitor.hh>
#include <click/standard/storage.hh>
#include <rte_devargs.h>
#include <rte_lcore.h>

namespace nearslice {
namespace {

/// Reads arguments that another element has accepted already and does not expose.
Args arguments_of(Element *element) {
    Vector<String> conf;
    cp_argvec(element->configuration(), conf);
    return {conf, element, ErrorHandler::silent_handler()};
}

std::vector<std::string> replayed_files(Element *generator) try {
    std::vector<std::string> names;
    arguments_of(generator).read_p("FILE", TraceArg(), names).execute();
    return CaptureFiles(names).paths();
} catch (const InputError &) { // the generator reports it, and the router does not start
    return {};
}

DPDKDevice *device_of(Element *from_device) {
    DPDKDevice *device = nullptr;
    arguments_of(from_device).read_p("PORT", device).execute();
    return device;
}

unsigned cpu_of_lcore(unsigned lcore) {
    const rte_cpuset_t cpus = rte_lcore_cpuset(lcore);
    unsigned cpu = 0;
    while (cpu < CPU_SETSIZE - 1 && !CPU_ISSET(cpu, &cpus))
        ++cpu;
    return cpu;
}

/// If packets are `handed_over`, one thread's mbufs can fill the transmit rings of all. A ring
/// gives them back only as it sends more, so with too few the thread could wait for ever.
size_t mbufs_held_by(Element *element, bool handed_over) {
    constexpr unsigned usual_size = 1024; // of IQUEUE, a Pipeliner, and a ring device's rings
    unsigned queued = usual_size;
    if (const auto *storage = static_cast<Storage *>(element->cast("Storage")))
        return storage->capacity();
    if (const auto *flows = dynamic_cast<StatefulElement *>(element))
        return flows->max_held();
    if (element->cast("Pipeliner")) {
        arguments_of(element).read_p("CAPACITY", queued).execute();
        return size_t{queued} * DPDKDevice::DEF_BURST_SIZE; // it queues whole batches
    }
    if (!element->cast("ToDPDKDevice") && !element->cast("ToDPDKRing"))
        return 0;
    unsigned descriptors = 0;
    arguments_of(element).read("IQUEUE", queued).read("NDESC", descriptors).execute();
    const size_t other_rings =
        handed_over ? std::max(element->get_passing_threads().weight(), 1) - 1 : 0;
    return queued + std::max(descriptors, usual_size) + other_rings * (descriptors ?: usual_size);
}

} // namespace

bool has_dpdk() {
    return dpdk_enabled;
}

void require_dpdk() {
    if (!dpdk_enabled)
        throw InputError("this element needs DPDK: start Click with --dpdk EAL-OPTIONS --");
}

/// An element has no other say in the status.
void fail_at_exit() {
    std::atexit([] {
        std::fflush(nullptr);
        std::_Exit(EXIT_FAILURE);
    });
}

std::vector<unsigned> thread_cpus() {
    require_dpdk();
    std::vector<unsigned> cpus = {cpu_of_lcore(rte_get_main_lcore())};
    unsigned lcore = 0;
    RTE_LCORE_FOREACH_WORKER(lcore) {
        cpus.push_back(cpu_of_lcore(lcore));
    }
    return cpus;
}

MbufFormat host_mbuf_format() {
#if CLICK_PACKET_USE_DPDK
    // Annotations live in the private area, whose size only FastClick's own pool reveals.
    const uint16_t private_bytes = rte_pktmbuf_priv_size(DPDKDevice::get_mpool(rte_socket_id()));
#else
    const uint16_t private_bytes = DPDK_ANNO_SIZE;
#endif
    return {static_cast<uint16_t>(DPDKDevice::MBUF_DATA_SIZE), private_bytes,
            static_cast<unsigned>(DPDKDevice::MBUF_CACHE_SIZE)};
}

namespace {

WritablePacket *make_packet_of(rte_mbuf *mbuf, Annotations annotations) {
    auto *data = rte_pktmbuf_mtod(mbuf, unsigned char *);
#if CLICK_PACKET_USE_DPDK
    auto *packet =
        static_cast<WritablePacket *>(Packet::make(mbuf, annotations == Annotations::cleared));
#else
    WritablePacket *packet =
        make_bare_packet(data, mbuf->data_len, DPDKDevice::free_pkt, mbuf,
                         rte_pktmbuf_headroom(mbuf), rte_pktmbuf_tailroom(mbuf));
    if (!packet || annotations == Annotations::unset)
        return packet;
    // Click's own clearing becomes one string instruction, which takes longer than all the rest.
    packet->clear_annotations(false);
    packet->set_packet_type_anno(Packet::HOST);
    packet->set_timestamp_anno(Timestamp());
    packet->clear_network_header();
    packet->clear_transport_header();
    packet->set_next(nullptr);
    packet->set_prev(nullptr);
#endif
    packet->set_mac_header(data);
    return packet;
}

} // namespace

WritablePacket *wrap_mbuf(rte_mbuf *mbuf) {
    return make_packet_of(mbuf, Annotations::cleared);
}

[[gnu::flatten]] PacketBatch *wrap_mbufs(rte_mbuf *const *mbufs, unsigned count,
                                         Annotations annotations) {
    Packet *first = nullptr;
    Packet *last = nullptr;
    unsigned wrapped = 0;
    for (unsigned i = 0; i < count; ++i) {
        Packet *packet = make_packet_of(mbufs[i], annotations);
        if (unlikely(!packet)) {
            rte_pktmbuf_free(mbufs[i]);
            continue;
        }
        if (wrapped++ == 0)
            first = packet;
        else
            last->set_next(packet);
        last = packet;
    }
    return first ? PacketBatch::start_head(first)->make_tail(last, wrapped) : nullptr;
}

rte_mbuf *unwrap_packet(Packet *packet) {
    const bool fits = mbuf_of(packet) || packet->length() + RTE_PKTMBUF_HEADROOM <=
                                             static_cast<unsigned>(DPDKDevice::MBUF_DATA_SIZE);
    rte_mbuf *mbuf = fits ? DPDKDevice::get_mbuf(packet, true, rte_socket_id()) : nullptr;
#if !CLICK_PACKET_USE_DPDK
    packet->kill();
#endif
    return mbuf;
}

const rte_mbuf *mbuf_of(Packet *packet) {
#if CLICK_PACKET_USE_DPDK
    return packet->mb();
#else
    Packet *owner = packet->data_packet() ? packet->data_packet() : packet;
    return DPDKDevice::is_dpdk_packet(owner) ? static_cast<rte_mbuf *>(owner->destructor_argument())
                                             : nullptr;
#endif
}

void read_marks(const Burst &burst, Burst::Column<uint32_t> &marks) {
    for (unsigned i = 0, size = burst.size; i < size; ++i) {
        const rte_mbuf *mbuf = mbuf_of(static_cast<Packet *>(burst.handle[i]));
        marks[i] = mbuf && mbuf->ol_flags & RTE_MBUF_F_RX_FDIR_ID ? mbuf->hash.fdir.hi : 0;
    }
}

std::vector<Element *> all_devices(Router *router) {
    std::vector<Element *> devices;
    for (Element *element : router->elements())
        if (element->cast("FromDPDKDevice"))
            devices.push_back(element);
    return devices;
}

std::vector<Element *> devices_upstream(Element *element, int input) {
    struct Tracker : ElementCastTracker {
        using ElementCastTracker::ElementCastTracker;
        bool visit(Element *e, bool is_output, int port, Element *from, int from_port,
                   int distance) override {
            return !e->cast("ICMPError") &&
                   ElementCastTracker::visit(e, is_output, port, from, from_port, distance);
        }
    } devices(element->router(), "FromDPDKDevice");
    element->router()->visit_upstream(element, input, &devices);
    return {devices.begin(), devices.end()};
}

String argument_of(Element *element, const char *keyword) {
    String text;
    arguments_of(element).read(keyword, AnyArg(), text).execute();
    return text;
}

std::optional<uint16_t> port_of(Element *device) {
    const DPDKDevice *found = device_of(device);
    return found ? std::optional(found->port_id) : std::nullopt;
}

std::string device_arguments(uint16_t port) {
    rte_eth_dev_info device{};
    const rte_devargs *given =
        rte_eth_dev_info_get(port, &device) == 0 ? devargs_of(device.device) : nullptr;
    return given && given->args ? given->args : "";
}

RxQueues rx_queues(Element *from_device) {
    DPDKDevice *device = device_of(from_device);
    if (!device)
        throw InputError(from_device->name().c_str(), " has no port: check its PORT");

    // FromDPDKDevice keeps its table of queues to itself. It deals them to its threads in rising
    // order, the same number to each, so the table follows from its arguments.
    Bitvector spawning(click_nthreads);
    from_device->get_spawning_threads(spawning, true, 0);
    std::vector<unsigned> threads;
    for (int thread = 0; thread < spawning.size(); ++thread)
        if (spawning[thread])
            threads.push_back(thread);

    String port;
    int first = -1;
    int count = -1;
    int min_queues = 1;
    arguments_of(from_device)
        .read_p("PORT", AnyArg(), port)
        .read_p("QUEUE", first)
        .read("N_QUEUES", count)
        .read("MINQUEUES", min_queues)
        .execute();
    const int thread_count = static_cast<int>(threads.size());
    if (count < 0)
        count = first < 0 ? std::max(min_queues, thread_count) : 1;
    const int per_thread = (count + thread_count - 1) / thread_count;

    RxQueues queues{device->get_port_id(),
                    static_cast<uint16_t>(device->get_nb_rxdesc()),
                    static_cast<uint16_t>(device->get_nb_txdesc()),
                    {}};
    for (int i = 0; i < count; ++i)
        queues.thread_by_queue[std::max(first, 0) + i] = threads[i / per_thread];
    return queues;
}

std::vector<Element *> elements_downstream(const std::vector<Element *> &sources) {
    ElementNeighborhoodTracker downstream(sources.front()->router(), INT_MAX);
    for (Element *source : sources)
        source->router()->visit_downstream(source, -1, &downstream);
    return {downstream.begin(), downstream.end()};
}

size_t mbufs_held_downstream(const std::vector<Element *> &sources) {
    const std::vector<Element *> elements = elements_downstream(sources);
    const bool handed_over = std::any_of(elements.begin(), elements.end(),
                                         [](Element *element) { return element->cast("NAPT"); });
    size_t mbufs = 0;
    for (Element *element : elements)
        mbufs += mbufs_held_by(element, handed_over);
    return mbufs;
}

std::vector<std::string> input_files(Router *router) {
    struct FileArgument {
        const char *element_class;
        const char *keyword;
        bool positional;
    };
    constexpr std::array<FileArgument, 6> readers = {
        {{"RouteLookup", "FILE", false},
         {"SliceInfo", "PROFILE", false},
         {"FromDump", "FILENAME", true},
         {"FromIPSummaryDump", "FILENAME", true},
         {"FromTcpdump", "FILENAME", true},
         {"FromDPDKDevice", "FLOW_RULES_FILE", false}}};
    std::vector<std::string> paths;
    for (Element *element : router->elements()) {
        const std::string landmark = from_click(router->elandmark(element->eindex())); // FILE:LINE
        paths.push_back(landmark.substr(0, landmark.rfind(':')));
        if (element->cast("LoadGen") || element->cast("RingTestbed"))
            for (const std::string &path : replayed_files(element))
                paths.push_back(path);
        for (const auto &[element_class, keyword, positional] : readers)
            if (String path; element->cast(element_class)) {
                Args args = arguments_of(element);
                (positional ? args.read_p(keyword, FilenameArg(), path)
                            : args.read(keyword, StringArg(), path))
                    .execute();
                paths.push_back(from_click(path));
            }
    }
    uint16_t port = 0;
    if (dpdk_enabled)
        RTE_ETH_FOREACH_DEV(port) {
            constexpr std::string_view key = "rx_pcap=";
            const std::string arguments = device_arguments(port);
            for (const std::string_view word : split(arguments, ","))
                if (word.rfind(key, 0) == 0)
                    paths.emplace_back(word.substr(key.size()));
        }
    return paths;
}

} // namespace nearslice
