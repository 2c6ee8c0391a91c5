#include "pool/pool_report.hh"

#include "base/text.hh"

#include <cstdio>

namespace nearslice {
namespace {

/// Returns the name of each layout but stock, with its gain in a core's last trial.
std::vector<std::pair<std::string, std::optional<Gain>>> gains(const PoolSet &pools, unsigned cpu) {
    const LayoutTrial::Standing standing = pools.director(cpu)->trial()->standing();
    std::vector<std::pair<std::string, std::optional<Gain>>> all;
    for (auto layout = std::next(pools.layouts().begin()); layout != pools.layouts().end();
         ++layout)
        all.emplace_back(layout->placement().name(), standing.gains[all.size() + 1]);
    return all;
}

std::string signed_percent(double percent) {
    std::array<char, 32> text{};
    snprintf(text.data(), text.size(), "%+.1f%%", percent);
    return text.data();
}

std::string with_interval(const Gain &gain) {
    return concat(signed_percent(gain.percent), " (", signed_percent(gain.low), " to ",
                  signed_percent(gain.high), ')');
}

Json trial_summary(const PoolSet &pools, unsigned cpu) {
    const LayoutTrial::Standing standing = pools.director(cpu)->trial()->standing();
    Json by_layout = Json::object();
    for (const auto &[name, gain] : gains(pools, cpu))
        by_layout.set(name, gain ? Json{{"percent", gain->percent},
                                        {"interval", std::vector{gain->low, gain->high}}}
                                 : Json());
    return {{"ended", standing.trials},
            {"changes", standing.changes},
            {"running", standing.running},
            {"pinned", standing.pinned},
            {"packets", standing.packets},
            {"gains", by_layout},
            {"share_of_time", pools.director(cpu)->trial_share()}};
}

std::string describe_layout(const PoolSet &pools) {
    if (!pools.has_trials())
        return concat(pools.placement().name(), " layout",
                      pools.reason().empty() ? "" : concat(" (", pools.reason(), ')'));
    return concat("auto layout (trying ", join(pools.layout_names(), ", "), ')');
}

std::string describe_map(const SliceMap &map) {
    const SliceMap::Origin &origin = map.origin();
    if (map.slices() == 0)
        return "no slices";
    if (map.method() == Method::simulated)
        return concat(map.slices(), " simulated slices");
    if (map.method() == Method::assumed)
        return concat(map.slices(), " slices assumed from function ", origin.function->name);
    return concat(map.slices(), map.method() == Method::lines ? " bands" : " slices", " found by ",
                  method_name(map.method()),
                  map.method() == Method::function ? " " + origin.function->name : "");
}

std::string describe_queue(const PoolSet &pools, unsigned queue, unsigned cpu) {
    std::string where = concat("queue ", queue, " on CPU ", cpu);
    if (pools.map().slices() == 0)
        return where;
    const std::vector<unsigned> used = slices_in_use(pools, cpu);
    if (used.empty())
        return concat(where, " (nearest slice ", pools.map().order(cpu).front(), ')');
    return concat(where, used.size() > 1 ? " (slices " : " (slice ", join(used), ')');
}

} // namespace

std::string describe_pools(const PoolSet &pools, const std::map<unsigned, unsigned> &cpu_by_queue) {
    std::vector<std::string> queues;
    queues.reserve(cpu_by_queue.size());
    for (const auto &[queue, cpu] : cpu_by_queue)
        queues.push_back(describe_queue(pools, queue, cpu));
    return concat(describe_layout(pools), "; ", describe_map(pools.map()), "; ", join(queues, ", "),
                  '.');
}

std::string describe_trial(const PoolSet &pools, unsigned cpu) {
    const LayoutTrial::Standing standing = pools.director(cpu)->trial()->standing();
    if (standing.pinned)
        return "it is pinned";
    if (standing.trials == 0)
        return "the first trial has not ended";
    std::vector<std::string> found;
    for (const auto &[name, gain] : gains(pools, cpu))
        if (gain)
            found.push_back(concat(name, " saved ", with_interval(*gain)));
    if (found.empty())
        return "too few packets arrived in the pools to compare the layouts";
    return concat("in the last trial, ", join(found, " and "), " of stock's time");
}

std::string trial_lines(const PoolSet &pools) {
    std::string lines;
    if (!pools.has_trials())
        return lines;
    for (const auto &[cpu, mbufs] : pools.request().mbufs_by_cpu) {
        const bool pinned = pools.director(cpu)->trial()->standing().pinned;
        const auto add = [&, cpu = cpu](const std::string &name, const std::string &figures) {
            const char *mark = pinned ? " pinned" : " chosen";
            lines += concat("cpu ", cpu, ' ', name, figures,
                            name == pools.placement(cpu).name() ? mark : "", '\n');
        };
        add("stock", "");
        for (const auto &[name, gain] : gains(pools, cpu))
            add(name, gain ? " gain " + with_interval(*gain) : " unmeasured");
    }
    return lines;
}

std::vector<unsigned> slices_in_use(const PoolSet &pools, unsigned cpu) {
    const Placement placement = pools.placement(cpu);
    for (const PlacedPools &layout : pools.layouts())
        if (placement.kind != Placement::stock && layout.placement().kind == placement.kind)
            return members(layout.target(cpu).current());
    return {};
}

Json summary(const PoolSet &pools) {
    Json cores = Json::array();
    for (const auto &[cpu, mbufs] : pools.request().mbufs_by_cpu) {
        const Director *director = pools.director(cpu);
        cores.push_back({{"cpu", cpu},
                         {"name", std::string(pools.pool(cpu)->name)},
                         {"mbufs", mbufs},
                         {"layout", pools.placement(cpu).name()},
                         {"slices", slices_in_use(pools, cpu)},
                         {"moves", pools.moves(cpu)},
                         {"drift_cost", director ? director->drift_cost() : 0},
                         {"trials", pools.has_trials() ? trial_summary(pools, cpu) : Json()}});
    }
    return {{"requested", pools.request().placement.name()},
            {"layout", pools.placement().name()},
            {"reason", pools.reason()},
            {"follows_drift", pools.why_fixed().empty()},
            {"why_fixed", pools.why_fixed()},
            {"bytes", pools.bytes()},
            {"pools", cores},
            {"map", summary(pools.map())}};
}

} // namespace nearslice
