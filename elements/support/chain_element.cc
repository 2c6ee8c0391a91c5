#include "support/chain_element.hh"

#include "summary/summary.hh"

#include <click/bitvector.hh>

namespace nearslice {
namespace {

/// The bytes from the IP header annotation on; not positive if there is none.
int ip_bytes(const Packet *packet) {
    return packet->has_network_header() ? packet->network_length() : 0;
}

} // namespace

unsigned CoreNumbers::assign(Element *element, int input) {
    bool full_push = true;
    const Bitvector passing = element->get_passing_threads(false, input, element, full_push);
    int cores = 0;
    for (int thread = 0; thread < passing.size(); ++thread)
        _by_thread.push_back(passing[thread] || passing.zero() ? cores++ : -1);
    return cores;
}

void ChainElement::push(int port, Packet *packet) {
    packet->set_next(nullptr);
    push_batch(port, PacketBatch::start_head(packet));
}

void ChainElement::push_batch(int port, PacketBatch *batch) {
    const bool rewrites = _rewrites;
    for (Packet *next = batch->first(); next;) {
        PacketBurst burst;
        unsigned size = 0;
        while (next && size < Burst::capacity) {
            Packet *packet = next;
            next = packet->next();
            if (unlikely(ip_bytes(packet) < static_cast<int>(sizeof(Ipv4Header)) ||
                         (rewrites && packet->shared())) &&
                !(packet = admit(packet)))
                continue;
            burst.packet[size] = packet;
            burst.ip[size] =
                reinterpret_cast<Ipv4Header *>(const_cast<uint8_t *>(packet->network_header()));
            burst.bytes[size++] = packet->network_length();
        }
        burst.size = size;
        process(port, burst);
    }
}

/// The slow way in, for a packet that is shared or has no IP header. Null if it was dropped.
[[gnu::noinline]] Packet *ChainElement::admit(Packet *packet) {
    if (ip_bytes(packet) < static_cast<int>(sizeof(Ipv4Header))) {
        ++(*_verdicts)[Drop::bad_ip_header];
        packet->kill();
        return nullptr;
    }
    packet = packet->uniqueify();
    if (!packet)
        ++(*_verdicts)[Drop::no_buffer];
    return packet;
}

void ChainElement::emit(int port, PacketBurst &burst) {
    Verdicts &verdicts = *_verdicts;
    unsigned passed = 0;
    for (unsigned i = 0, size = burst.size; i < size; ++i) {
        if (likely(burst.verdict[i] == Drop::none)) {
            burst.packet[passed++] = burst.packet[i];
        } else {
            ++verdicts[burst.verdict[i]];
            burst.packet[i]->kill();
        }
    }
    verdicts[Drop::none] += passed;
    if (passed == 0)
        return;
    if (unlikely(in_batch_mode != BATCH_MODE_YES)) {
        for (unsigned i = 0; i < passed; ++i)
            output(port).push(burst.packet[i]);
        return;
    }
    for (unsigned i = 1; i < passed; ++i)
        burst.packet[i - 1]->set_next(burst.packet[i]);
    output_push_batch(
        port,
        PacketBatch::start_head(burst.packet[0])->make_tail(burst.packet[passed - 1], passed));
}

Verdicts ChainElement::total() const {
    Verdicts sum;
    for (unsigned thread = 0; thread < _verdicts.weight(); ++thread)
        sum += _verdicts.get_value(thread);
    return sum;
}

void ChainElement::add_handlers() {
    const Handlers<ChainElement> handlers{this};
    handlers.read("count", [](ChainElement &self) { return concat(self.total()[Drop::none]); });
    handlers.read("drops", [](ChainElement &self) { return concat(self.total().dropped()); });
    handlers.read("drop_reasons", [](ChainElement &self) { return summary_text(self.total()); });
    handlers.button("reset_counts", [](ChainElement &self) {
        for (unsigned thread = 0; thread < self._verdicts.weight(); ++thread)
            self._verdicts.get_value(thread) = {};
    });
}

} // namespace nearslice
