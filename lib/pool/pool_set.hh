// The pools that a placement asks for: one for each core, or under `auto` one in each layout that
// is to be tried.
//
// Where the wanted layout cannot be had, the set uses the stock layout and says why.
#pragma once

#include "base/json.hh"
#include "pool/director.hh"
#include "pool/placed_pools.hh"

#include <list>

namespace nearslice {

class PoolSet {
public:
    /// `map` must know every CPU of the request, and outlive the set.
    PoolSet(PoolRequest request, SliceMap &map, Clock clock = {});
    PoolSet(const PoolSet &) = delete;
    PoolSet &operator=(const PoolSet &) = delete;

    bool serves(unsigned cpu) const { return _request.mbufs_by_cpu.count(cpu); }

    /// Under trials this is a PoolAlias.
    rte_mempool *pool(unsigned cpu) const;

    /// Returns the slices in which a core's headers count as placed.
    const TargetSlices &target(unsigned cpu) const;

    /// Returns a core's director, which is null unless the pools follow drift or are tried.
    Director *director(unsigned cpu) const;

    const PoolRequest &request() const { return _request; }
    const SliceMap &map() const { return _map; }

    /// Under trials there are several, and the first is stock.
    const std::list<PlacedPools> &layouts() const { return _layouts; }
    std::vector<std::string> layout_names() const;
    bool has_trials() const { return _layouts.size() > 1; }

    /// Returns the layout that a core has chosen, or that most have. It is never `automatic`.
    Placement placement(unsigned cpu) const;
    Placement placement() const;

    /// Returns why that is not simply the layout requested, or an empty text if it is.
    std::string reason() const;

    /// Returns why the pools do not follow drift, or an empty text if they do.
    const std::string &why_fixed() const { return _why_fixed; }

    /// Returns how often a core's pools have changed slices.
    uint64_t moves(unsigned cpu) const;

    /// Moves the pools that follow drift until they next measure. Throws InputError if none does.
    void move_to(Placement slices) const;

    /// Makes every core keep to one of the layouts that are tried, or with "auto" try again.
    /// Throws InputError for any other.
    void pin(const std::string &name) const;

    size_t bytes() const;

private:
    std::string why_no_drift(Placement placement) const;
    bool add_layout(Placement placement);
    void add_layouts_to_try();
    void add_director(unsigned cpu, Clock clock);

    PoolRequest _request;
    SliceMap &_map;
    std::string _reason;
    std::string _why_fixed;
    std::list<PlacedPools> _layouts;
    std::map<unsigned, std::unique_ptr<Director>> _directors;
};

} // namespace nearslice
