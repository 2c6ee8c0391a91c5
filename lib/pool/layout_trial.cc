#include "pool/layout_trial.hh"

#include "base/clock.hh"

#include <numeric>
#include <utility>

namespace nearslice {
namespace {

constexpr unsigned min_blocks = 8;

/// A block has passes over the layouts until it has timed enough bursts. Many short turns cancel
/// more of the machine's noise than a few long ones.
constexpr unsigned bursts_in_block = 768;
constexpr unsigned max_passes = 8;

/// A layout is chosen if the whole interval of its gain is above this, and leaves the trial early
/// if it is below. Short turns measure a layout only to about so much of its lasting speed.
constexpr double clear_percent = 1;

/// A turn warms a lap of buffers, and times half as many. The buffers that are still posted when it
/// ends are timed too.
uint64_t turn_packets(size_t lap) {
    return lap * 3 / 2;
}

/// Returns the 99.5th percentile of Student's t, by Fisher's expansion.
double student_t(double freedom) {
    return 2.576 + 4.917 / freedom + 8.835 / (freedom * freedom) + 12.14 / std::pow(freedom, 3);
}

/// Trims a fifth from each end, so that a block in which the core was moved does not count (Tukey
/// and McLaughlin, Sankhyā A, 1963).
Gain trimmed_gain(double *log_ratios, size_t count) {
    const size_t cut = count / 5;
    const auto kept = static_cast<double>(count - 2 * cut);
    double *const end = log_ratios + count;
    std::sort(log_ratios, end);
    const double mean = std::accumulate(log_ratios + cut, end - cut, 0.0) / kept;

    std::fill(log_ratios, log_ratios + cut, log_ratios[cut]);
    std::fill(end - cut, end, *(end - cut - 1));
    const double centre = std::accumulate(log_ratios, end, 0.0) / static_cast<double>(count);
    double squares = 0;
    for (size_t i = 0; i < count; ++i)
        squares += std::pow(log_ratios[i] - centre, 2);
    const double error = student_t(kept - 1) * std::sqrt(squares / (kept * (kept - 1)));
    const auto saved = [](double log_ratio) { return -100 * std::expm1(log_ratio); };
    return {saved(mean), saved(mean + error), saved(mean - error)};
}

} // namespace

uint64_t LayoutTrial::usual_packets(size_t lap, unsigned burst) {
    const uint64_t passes =
        std::min<uint64_t>(bursts_in_block * burst / (max_layouts * lap) + 1, max_passes);
    return (turn_packets(lap) + lap) * max_layouts * passes * max_blocks;
}

LayoutTrial::LayoutTrial(unsigned layouts, size_t lap, uint64_t seed)
    : _lap(lap), _random(seed), _entrants(layouts) {
    begin_trial();
}

/// The first turn is the present choice's, so a device that is set up now gets stock buffers.
void LayoutTrial::begin_trial() {
    std::fill(_entrants.begin(), _entrants.end(), Entrant{});
    _blocks = 0;
    _packets = _trial_ns = _last_burst_ns = 0;
    _hastened = false;
    _posting = _standing.choice;
    begin_block();
    _turns_left.erase(std::find(_turns_left.begin(), _turns_left.end(), _posting));
    _turn_packets = 0;
    const std::lock_guard hold(_publishing);
    _standing.running = true;
}

void LayoutTrial::begin_block() {
    for (Entrant &entrant : _entrants)
        entrant.tallies = {};
    _passes = 0;
    _timed_bursts = 0;
    begin_pass();
}

void LayoutTrial::begin_pass() {
    _turns_left.clear();
    for (unsigned layout = 0; layout < _entrants.size(); ++layout)
        if (_entrants[layout].in_trial)
            _turns_left.push_back(layout);
    _random.shuffle(_turns_left);
}

void LayoutTrial::begin_turn() {
    const bool is_warm = _turns_left.back() == _posting;
    _posting = _turns_left.back();
    _turns_left.pop_back();
    _entrants[_posting].arrived = is_warm ? _lap : 0;
    _turn_packets = 0;
}

void LayoutTrial::end_pass() {
    if (++_passes < max_passes && _timed_bursts < bursts_in_block)
        begin_pass();
    else
        end_block();
}

bool LayoutTrial::arrive(std::optional<unsigned> layout, unsigned packets, uint64_t now_ns) {
    constexpr uint64_t max_laps = 16; // for a device that does not receive into our buffers
    constexpr uint64_t silence_ns = ns_per_second / 100;
    if (const uint64_t before_ns = std::exchange(_last_burst_ns, now_ns))
        _trial_ns += std::min(now_ns - before_ns, silence_ns);
    _packets += packets;
    if (_entrants[_posting].arrived >= turn_packets(_lap) || _turn_packets >= max_laps * _lap) {
        if (_turns_left.empty())
            end_pass();
        if (!running())
            return false;
        begin_turn();
    }
    _turn_packets += packets;
    return layout && (_entrants[*layout].arrived += packets) >= _lap + packets;
}

void LayoutTrial::record(unsigned layout, unsigned packets, uint64_t ns) {
    constexpr double max_times_usual = 4; // a longer burst has met an interrupt
    const unsigned size = std::min(packets, burst_sizes) - 1;
    double &usual_ns = _usual_ns[size];
    double each_ns = static_cast<double>(ns) / packets;
    if (usual_ns == 0)
        usual_ns = each_ns;
    each_ns = std::min(each_ns, max_times_usual * usual_ns);
    usual_ns += (each_ns - usual_ns) / 16;
    Tally &tally = _entrants[layout].tallies[size];
    tally.ns += each_ns * packets;
    tally.packets += packets;
    ++_timed_bursts;
}

double LayoutTrial::log_ratio(const Entrant &entrant) const {
    double own_ns = 0;
    double stock_ns = 0;
    for (unsigned size = 0; size < burst_sizes; ++size) {
        const Tally &own = entrant.tallies[size];
        const Tally &other = _entrants[stock].tallies[size];
        if (const double shared = std::min(own.packets, other.packets); shared > 0) {
            own_ns += shared * own.ns / own.packets;
            stock_ns += shared * other.ns / other.packets;
        }
    }
    return entrant.in_trial && own_ns > 0 && stock_ns > 0 ? std::log(own_ns / stock_ns) : NAN;
}

void LayoutTrial::end_block() {
    for (Entrant &entrant : _entrants)
        entrant.log_ratios[_blocks] = log_ratio(entrant);
    ++_blocks;
    for (unsigned layout = stock + 1; layout < _entrants.size(); ++layout)
        if (const std::optional<Gain> found = gain(layout, stock);
            found && found->high < clear_percent && layout != _standing.choice)
            _entrants[layout].in_trial = false;
    begin_block();
    if (_blocks == max_blocks || _turns_left.size() == 1)
        end_trial();
}

std::optional<Gain> LayoutTrial::gain(unsigned layout, unsigned over) const {
    std::array<double, max_blocks> log_ratios;
    size_t count = 0;
    for (unsigned block = 0; block < _blocks; ++block) {
        log_ratios[count] = _entrants[layout].log_ratios[block] - _entrants[over].log_ratios[block];
        count += !std::isnan(log_ratios[count]);
    }
    return count < min_blocks ? std::nullopt
                              : std::optional(trimmed_gain(log_ratios.data(), count));
}

/// A choice stays while it seems faster than stock at all, and only a clear winner replaces it.
/// Equals therefore do not take turns at being chosen.
unsigned LayoutTrial::choose() const {
    unsigned holder = _standing.choice;
    if (const std::optional<Gain> held = gain(holder, stock); held && held->percent <= 0)
        holder = stock;
    unsigned best = holder;
    double best_percent = 0;
    for (unsigned layout = stock + 1; layout < _entrants.size(); ++layout)
        if (const std::optional<Gain> found = gain(layout, holder);
            found && found->low > clear_percent && found->percent > best_percent) {
            best = layout;
            best_percent = found->percent;
        }
    return best;
}

void LayoutTrial::end_trial() {
    _posting = choose();
    const std::lock_guard hold(_publishing);
    for (unsigned layout = stock + 1; layout < _entrants.size(); ++layout)
        _standing.gains[layout] = gain(layout, stock);
    _standing.changes += _posting != _standing.choice;
    _standing.choice = _posting;
    _standing.running = false;
    _standing.trial_ns += _trial_ns;
    _standing.packets += _packets;
    ++_standing.trials;
}

void LayoutTrial::hasten() {
    _hastened = true;
}

void LayoutTrial::tick(uint64_t now_ns) {
    if (const unsigned pinned = _pin; pinned != no_pin) {
        const std::lock_guard hold(_publishing);
        _posting = pinned;
        _standing.running = false;
        _last_burst_ns = 0; // so that a trial is due when the pin goes
        return;
    }
    // Resting in proportion bounds the share of the packets that meet a trial.
    const uint64_t rest_ns =
        std::min(_hastened ? 50 * _trial_ns : std::max(200 * _trial_ns, 10 * ns_per_second),
                 3600 * ns_per_second);
    if (!running() && (_last_burst_ns == 0 || now_ns - _last_burst_ns >= rest_ns))
        begin_trial();
}

LayoutTrial::Standing LayoutTrial::standing() const {
    Standing standing = _publishing.read([&] { return _standing; });
    if (const unsigned pinned = _pin; pinned != no_pin) {
        standing.choice = pinned;
        standing.pinned = true;
        standing.running = false;
    }
    return standing;
}

} // namespace nearslice
