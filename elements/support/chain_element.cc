#include "support/chain_element.hh"

namespace nearslice {

void ChainElement::push(int port, Packet *packet) {
    packet->set_next(nullptr);
    push_batch(port, PacketBatch::start_head(packet));
}

/// Handles a packet that is shared or has no IP header. Returns a packet that the engine may take,
/// or null if it was dropped.
Packet *ChainElement::slow_path(Packet *packet) {
    if (!has_ip_header(packet)) {
        ++verdicts()[Verdict::bad_ip_header];
        packet->kill();
        return nullptr;
    }
    packet = packet->uniqueify();
    if (!packet)
        ++verdicts()[Verdict::no_buffer];
    return packet;
}

void ChainElement::emit(int port, Burst &burst, Links links) {
    if (unlikely(burst.exceptions))
        return emit_by_verdict(port, burst);
    verdicts()[Verdict::pass] += burst.size;
    send(port, burst.handle.data(), burst.size, links);
}

void ChainElement::emit_by_verdict(int port, Burst &burst) {
    const VerdictSet passing = (bit(Verdict::pass) | bit(Verdict::bypass)) & ~_diverted;
    Burst::Column<void *> diverted;
    unsigned diverted_count = 0;
    const unsigned passed_count = burst.sort_by_verdict(
        passing, verdicts(),
        [&](unsigned from, unsigned to) { burst.handle[to] = burst.handle[from]; },
        [&](unsigned i) {
            if (bit(burst.verdict[i]) & _diverted)
                diverted[diverted_count++] = burst.handle[i];
            else
                packet_of(burst, i)->kill();
        });
    send(port, burst.handle.data(), passed_count, Links::broken);
    send(_diversion, diverted.data(), diverted_count, Links::broken);
}

void ChainElement::send(int port, void *const *packets, unsigned count, Links links) {
    const auto packet = [&](unsigned i) { return static_cast<Packet *>(packets[i]); };
    if (count == 0)
        return;
    if (unlikely(in_batch_mode != BATCH_MODE_YES)) {
        for (unsigned i = 0; i < count; ++i)
            output(port).push(packet(i));
        return;
    }
    if (links == Links::broken)
        for (unsigned i = 1; i < count; ++i)
            packet(i - 1)->set_next(packet(i));
    output_push_batch(port,
                      PacketBatch::start_head(packet(0))->make_tail(packet(count - 1), count));
}

VerdictCounts ChainElement::total() const {
    VerdictCounts sum;
    for (unsigned thread = 0; thread < _verdicts.weight(); ++thread)
        sum += _verdicts.get_value(thread);
    return sum;
}

void ChainElement::add_handlers() {
    const Handlers<ChainElement> handlers{this};
    handlers.read("count", [](ChainElement &self) {
        const VerdictCounts total = self.total();
        return concat(total[Verdict::pass] + total[Verdict::bypass]);
    });
    handlers.read("drops", [](ChainElement &self) { return self.total().dropped(); });
    handlers.read("drop_reasons", [](ChainElement &self) { return summary(self.total()); });
    handlers.button("reset_counts", [](ChainElement &self) {
        for (unsigned thread = 0; thread < self._verdicts.weight(); ++thread)
            self._verdicts.get_value(thread) = {};
    });
}

} // namespace nearslice
