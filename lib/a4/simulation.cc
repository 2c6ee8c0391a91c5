// Network, storage and memory access streams, which drive the cache model.
#include "a4/cache_model.hh"
#include "a4/platform.hh"
#include "base/error.hh"
#include "base/statistics.hh"

namespace nearslice {
namespace {

class Simulation : public A4Platform {
public:
    Simulation(const A4Config &config, uint64_t seed)
        : _capabilities{config.simulated_ways, 1, false, way_run(config.simulated_ways - 2, 2)},
          _members(config.members), _positions(_members.size()), _random(seed),
          _model(_capabilities.ways, config.policy(_capabilities).dca_ways(),
                 way_run(0, config.settings.inclusive_ways) & _capabilities.all(),
                 cores_of(config)) {
        for (const A4Member &one : _members)
            config.at_line(one.line, [&] {
                if (!one.stream)
                    throw InputError("to simulate this workload, give it simulate = { size = "
                                     "\"4M\" } or the like");
                _streams.push_back(*one.stream);
            });
    }

    const CatCapabilities &capabilities() const override { return _capabilities; }

    A4Sample sample() override {
        constexpr unsigned turns = 20'000; // a stream of rate 1 acts once in each
        const auto runs = [&](unsigned i) {
            return _step >= _streams[i].first_step && _step < _streams[i].end_step;
        };
        std::vector<double> credit(_streams.size());
        for (unsigned turn = 0; turn < turns; ++turn)
            for (unsigned i = 0; i < _streams.size(); ++i)
                for (credit[i] += runs(i) ? _streams[i].rate : 0; credit[i] >= 1; --credit[i])
                    act(i);
        A4Sample counts = _model.take_counts();
        for (unsigned i = 0; i < _streams.size(); ++i)
            counts.workloads[i].present = runs(i);
        ++_step;
        return counts;
    }

    std::vector<std::string> apply(const A4Allocation &allocation) override {
        for (unsigned i = 0; i < _streams.size(); ++i) {
            const auto [zone, dca] = allocation.workloads[i];
            _model.set(i, zone < 0 ? _capabilities.all() : allocation.zones[zone], dca);
        }
        return {};
    }

private:
    static std::vector<unsigned> cores_of(const A4Config &config) {
        std::vector<unsigned> cores;
        for (const A4Member &one : config.members)
            cores.push_back(std::max<size_t>(one.cores.size(), 1));
        return cores;
    }

    static uint32_t lines_in(uint64_t bytes) {
        return (bytes + CacheModel::bytes_per_line - 1) / CacheModel::bytes_per_line;
    }

    void act(unsigned i) {
        constexpr uint32_t sending_lag = 64;
        const A4Stream &stream = _streams[i];
        const uint32_t lines = lines_in(stream.bytes);
        const uint64_t position = _positions[i]++;
        if (_members[i].io == IoKind::none)
            return _model.read(i, stream.sequential ? position % lines : _random.below(lines));

        // The same lines of the ring are touched in each lap, as headers are.
        const auto touch = [&](uint64_t lag) {
            const uint32_t line = (position + lines - lag % lines) % lines;
            if (static_cast<uint64_t>((line + 1) * stream.touched) >
                static_cast<uint64_t>(line * stream.touched))
                _model.read(i, line);
        };
        _model.device_write(i, position % lines);
        touch(lines_in(stream.backlog));
        if (_members[i].io == IoKind::network) // once more, to send or free it
            touch(lines_in(stream.backlog) + sending_lag);
        if (stream.state_bytes)
            _model.read(i, lines + _random.below(lines_in(stream.state_bytes)));
    }

    CatCapabilities _capabilities;
    std::vector<A4Member> _members;
    std::vector<A4Stream> _streams;
    std::vector<uint64_t> _positions;
    Random _random;
    CacheModel _model;
    unsigned _step = 0;
};

} // namespace

std::unique_ptr<A4Platform> open_simulation(const A4Config &config, uint64_t seed) {
    return std::make_unique<Simulation>(config, seed);
}

} // namespace nearslice
