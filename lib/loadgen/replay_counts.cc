#include "loadgen/replay_counts.hh"

#include "base/clock.hh"
#include "base/error.hh"

#include <algorithm>

namespace nearslice {

TwoWayCounts &TwoWayCounts::operator+=(const TwoWayCounts &other) {
    replies_sent += other.replies_sent;
    replies_held += other.replies_held;
    replies_skipped += other.replies_skipped;
    requests_held += other.requests_held;
    requests_made_up += other.requests_made_up;
    longest_hold_ns = std::max(longest_hold_ns, other.longest_hold_ns);
    return *this;
}

ReplayCounts &ReplayCounts::operator+=(const ReplayCounts &other) {
    rate = other.rate;
    sent += other.sent;
    bytes += other.bytes;
    timed += other.timed;
    untimed += other.untimed;
    rate_set_ns = std::max(rate_set_ns, other.rate_set_ns);
    scheduled += other.scheduled;
    last_due_ns = std::max(last_due_ns, other.last_due_ns);
    last_sent_ns = std::max(last_sent_ns, other.last_sent_ns);
    max_lag_ns = std::max(max_lag_ns, other.max_lag_ns);
    without_trace_ns = std::max(without_trace_ns, other.without_trace_ns);
    without_buffers_ns = std::max(without_buffers_ns, other.without_buffers_ns);
    device_full_ns = std::max(device_full_ns, other.device_full_ns);
    cut_off |= other.cut_off;
    own_requested_pps += other.own_requested_pps;
    if (other.two_way)
        two_way = two_way.value_or(TwoWayCounts{}) += *other.two_way;
    return *this;
}

double ReplayCounts::per_second(uint64_t end_ns) const {
    if (end_ns <= rate_set_ns || scheduled <= 1)
        return 0;
    return static_cast<double>(scheduled - 1) * ns_per_second /
           static_cast<double>(end_ns - rate_set_ns);
}

double ReplayCounts::achieved_pps() const {
    if (!two_way || two_way->replies_skipped == 0)
        return per_second(last_sent_ns);
    const auto of_trace = static_cast<double>(sent - two_way->requests_made_up);
    return per_second(last_sent_ns) * of_trace /
           (of_trace + static_cast<double>(two_way->replies_skipped));
}

double ReplayCounts::requested_pps() const {
    const bool spans_no_time = last_due_ns <= rate_set_ns; // one packet, or all within a nanosecond
    if (spans_no_time && rate.unit == Rate::Unit::packets_per_second)
        return rate.value;
    return cut_off ? own_requested_pps : per_second(last_due_ns);
}

double ReplayCounts::achieved_bps() const {
    return requested_pps() > 0 ? rate.value * achieved_pps() / requested_pps() : 0;
}

const char *ReplayCounts::bottleneck() const {
    constexpr uint64_t interrupt_ns = 100'000; // which in a short replay is over 0.1%
    const bool flat_out = rate.unit == Rate::Unit::flat_out;
    const uint64_t late_ns = last_sent_ns - last_due_ns;
    const uint64_t tolerance_ns = std::max((last_due_ns - rate_set_ns) / 1000, interrupt_ns);
    if (device_full_ns > tolerance_ns)
        return flat_out ? nullptr : "link";
    if (!flat_out && !cut_off && late_ns <= tolerance_ns)
        return nullptr;
    // Flat out, the core is the limit by request, unless it has had to wait.
    if (std::max(without_trace_ns, without_buffers_ns) > late_ns / (flat_out ? 10 : 2))
        return without_trace_ns > without_buffers_ns ? "trace" : "buffers";
    return flat_out ? nullptr : "core";
}

std::string ReplayCounts::describe() const {
    std::string requested = format_rate(requested_pps(), "pps");
    std::string achieved = format_rate(achieved_pps(), "pps");
    if (rate.unit == Rate::Unit::flat_out)
        requested = "the most";
    if (rate.in_bits()) {
        const char *unit = rate.unit == Rate::Unit::bits_per_second ? "bit/s at L2" : "bit/s at L1";
        requested = format_rate(rate.value, unit);
        achieved = concat(format_rate(achieved_bps(), unit), " (", achieved, ")");
    }
    std::string text =
        concat("sent ", sent, " packets; requested ", requested, ", achieved ", achieved);
    if (!bottleneck())
        return text;
    const std::string_view cause = bottleneck();
    return text + ". The generator was the bottleneck: " +
           (cause == "trace" ? "it waited for the trace to be read; allow more memory"
            : cause == "link"
                ? "its device was full, so its own queue is in the latencies; lower the rate"
            : cause == "buffers" ? "it waited for free mbufs; give it a larger pool"
                                 : "its core was too slow, interrupted or blocked by the output; "
                                   "lower the rate or add threads");
}

Json summary(const TwoWayCounts &counts) {
    return {
        {"replies_sent", counts.replies_sent},         {"replies_held", counts.replies_held},
        {"replies_skipped", counts.replies_skipped},   {"requests_held", counts.requests_held},
        {"requests_made_up", counts.requests_made_up}, {"longest_hold_ns", counts.longest_hold_ns}};
}

Json summary(const ReplayCounts &counts) {
    const auto in_bits = [&](double rate) {
        return counts.rate.in_bits() ? Json(round_rate(rate, 0)) : Json();
    };
    return {{"sent", counts.sent},
            {"bytes", counts.bytes},
            {"timed", counts.timed},
            {"warm_up", counts.warm_up()},
            {"requested_pps",
             counts.requested_pps() > 0 ? Json(round_rate(counts.requested_pps(), 1)) : Json()},
            {"achieved_pps", round_rate(counts.achieved_pps(), 1)},
            {"requested_bps", in_bits(counts.rate.value)},
            {"achieved_bps", in_bits(counts.achieved_bps())},
            {"longest_lag_ns", counts.max_lag_ns},
            {"bottleneck", counts.bottleneck() ? Json(counts.bottleneck()) : Json()},
            {"two_way", counts.two_way ? summary(*counts.two_way) : Json()}};
}

} // namespace nearslice
