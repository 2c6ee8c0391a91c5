#include "support/pool_owner.hh"

#include "loadgen/mbuf_source.hh"
#include "pool/mbuf_pool.hh"
#include "pool/pool_report.hh"
#include "sliceinfo.hh"
#include "support/host.hh"

#include <click/args.hh>
#include <utility>

namespace nearslice {

PoolOwner &PoolOwner::of(Element &element) {
    auto *owner = dynamic_cast<PoolOwner *>(&element);
    if (!owner)
        throw InputError(element.name().c_str(),
                         " has no pools: name a CacheDirector or a SlicePool");
    return *owner;
}

int PoolOwner::finish_configure(Args &args, ErrorHandler *errh) {
    String placement = to_click(_request.placement.name());
    if (args.read("PLACEMENT", AnyArg(), placement)
            .read("OFFSET", _request.packet_offset)
            .read("SIZE", _size)
            .complete() < 0)
        return -1;
    return report_errors(errh, [&] {
        require_dpdk();
        _request.placement = Placement::parse(from_click(cp_unquote(placement)));
    });
}

void PoolOwner::build_pools(const std::map<unsigned, size_t> &held_by_cpu, const std::string &name,
                            ErrorHandler *errh) {
    if (is_secondary())
        throw InputError("only a primary process can make pools: move this element there");
    _request.format = host_mbuf_format();
    _request.name = name;

    // Any thread may free an mbuf, and its cache fills to one and a half times its size.
    size_t shared = click_max_cpu_ids() * _request.format.cache_mbufs * 3 / 2;
    for (Element *source : _sources)
        shared += PostedBuffers::usual_depth + mbufs_held_downstream({source});
    for (const auto &[cpu, held] : held_by_cpu)
        _request.mbufs_by_cpu[cpu] = _size ? _size : held + shared;

    free_retired_pools();
    const SliceMap &map = SliceInfo::map();
    const Method before = map.method();
    _pools = new PoolSet(_request, SliceInfo::map());
    if (map.method() != before && !map.origin().fallback.empty())
        errh->warning("using %s: %s", method_name(map.method()), map.origin().fallback.c_str());
    share_map(SliceInfo::map(), _pools);
    if (_request.drift == Drift::on && !_pools->why_fixed().empty())
        errh->warning("not following drift: %s", _pools->why_fixed().c_str());
    if (const Placement::Kind wanted = _request.placement.kind;
        wanted != Placement::automatic && wanted != _pools->placement().kind)
        errh->warning("using stock placement: %s", _pools->reason().c_str());
}

void PoolOwner::retire() {
    if (!_pools)
        return;
    stop_sharing(*_pools);
    std::vector<rte_mempool *> mempools;
    for (const auto &core : _request.mbufs_by_cpu)
        mempools.push_back(_pools->pool(core.first));
    retire_pools(std::unique_ptr<PoolSet>(std::exchange(_pools, nullptr)), mempools);
}

void PoolOwner::add_handlers() {
    const Handlers<PoolOwner> handlers{this};
    handlers.read("placement", [](PoolOwner &self) { return self.pools().placement().name(); });
    handlers.read("slices", [](PoolOwner &self) {
        const PoolSet &pools = self.pools();
        std::string lines;
        for (const auto &[cpu, mbufs] : pools.request().mbufs_by_cpu)
            if (const std::vector<unsigned> slices = slices_in_use(pools, cpu); !slices.empty())
                lines += concat("cpu ", cpu, " slices ", join(slices), '\n');
        return lines;
    });
    handlers.read("reason", [](PoolOwner &self) { return self.pools().reason(); });
    handlers.read("bytes", [](PoolOwner &self) { return self.pools().bytes(); });
    handlers.read("available", [](PoolOwner &self) {
        size_t mbufs = 0;
        for (const PlacedPools &layout : self.pools().layouts())
            for (const auto &core : self.pools().request().mbufs_by_cpu)
                mbufs += rte_mempool_avail_count(layout.pool(core.first));
        return concat(mbufs);
    });
    handlers.read("summary", [](PoolOwner &self) { return summary(self.pools()); });
}

} // namespace nearslice
