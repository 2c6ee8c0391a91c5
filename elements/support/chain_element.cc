#include "support/chain_element.hh"

#include "support/burst_element.hh"

namespace nearslice {

int ChainElement::initialize(ErrorHandler *) {
    for (int port = 0; port < noutputs(); ++port)
        _next.push_back(dynamic_cast<BurstElement *>(output(port).element()));
    return 0;
}

void ChainElement::push(int port, Packet *packet) {
    packet->set_next(nullptr);
    push_batch(port, PacketBatch::start_head(packet));
}

void ChainElement::emit(int port, Burst &burst, Condition condition) {
    if (unlikely(burst.exceptions))
        return emit(port, burst, burst.all(), condition);
    verdicts()[Verdict::pass] += burst.size;
    send(port, burst, condition);
}

void ChainElement::emit(int port, const Burst &burst, Positions among, Condition condition) {
    const VerdictSet passing = (bit(Verdict::pass) | bit(Verdict::bypass)) & ~_diverted;
    Positions diverted = 0;
    const Positions passed = burst.sort_by_verdict(among, passing, verdicts(), [&](unsigned i) {
        if (bit(burst.verdict[i]) & _diverted)
            diverted |= position(i);
        else
            packet_of(burst, i)->kill();
    });
    for (const auto &[to, chosen] : {std::pair(port, passed), std::pair(_diversion, diverted)})
        if (chosen) {
            Burst part = burst.select(chosen);
            send(to, part, rearranged(condition));
        }
}

void ChainElement::send(int port, Burst &burst, Condition condition) {
    const unsigned count = burst.size;
    if (count == 0)
        return;
    if (_next[port] && condition != Condition::raw)
        return _next[port]->push_burst(output(port).port(), burst, condition);
    if (unlikely(in_batch_mode != BATCH_MODE_YES)) {
        for (unsigned i = 0; i < count; ++i)
            output(port).push(packet_of(burst, i));
        return;
    }
    if (condition != Condition::linked)
        for (unsigned i = 1; i < count; ++i)
            packet_of(burst, i - 1)->set_next(packet_of(burst, i));
    output_push_batch(port, PacketBatch::start_head(packet_of(burst, 0))
                                ->make_tail(packet_of(burst, count - 1), count));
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
