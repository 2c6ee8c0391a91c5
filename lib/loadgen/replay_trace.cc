#include "loadgen/replay_trace.hh"

#include "base/error.hh"

namespace nearslice {
namespace {

uint64_t memory_budget(const ReplayPlan &plan) {
    constexpr uint64_t min_bytes = ReplayTrace::min_bytes;
    const uint64_t budget = plan.memory_bytes ? plan.memory_bytes : available_memory() / 2;
    if (budget < min_bytes)
        throw InputError("a trace cannot be replayed in ", budget, " bytes of memory: allow ",
                         min_bytes >> 20, "M or more");
    return budget;
}

} // namespace

ReplayTrace::ReplayTrace(const CaptureFiles &files, const ReplayPlan &plan,
                         const std::vector<unsigned> &reader_cpus)
    : _files(files), _plan(plan), _budget_bytes(memory_budget(plan)), _wanted(plan.shards) {
    _plan.normaliser.limits.stop = &_stop;
    _loader.emplace(files, _plan);
    // The loader holds a block's worth too.
    while (memory_bytes() + 2 * Block::bytes <= _budget_bytes)
        if (!fill(_blocks.emplace_back()))
            return;

    if (!_files.repeatable() && (plan.loops != 1 || plan.warm_up_ns))
        throw InputError("trace ", _files.name(), " is over the memory budget of ",
                         _budget_bytes >> 20,
                         " MiB and cannot be read twice: replay it in one loop with no warm-up, "
                         "allow more memory, or give a file");
    _reader = std::thread([this, reader_cpus] {
        become_background_thread(reader_cpus);
        try {
            stream();
        } catch (const Interrupted &) { // the replay is over
        } catch (const std::exception &error) {
            const std::lock_guard hold(_status_lock);
            _failure = error.what();
        }
        _ended = true;
    });
}

ReplayTrace::~ReplayTrace() {
    _stop = true;
    if (streams())
        _reader.join();
}

TraceTotals ReplayTrace::scan(const CaptureFiles &files, const ReplayPlan &plan) {
    memory_budget(plan);
    BlockLoader loader(files, plan, BlockLoader::Purpose::survey);
    for (Block block; block.pass_length == 0;)
        loader.fill(block);
    return loader.totals();
}

/// Returns whether the pass has more.
bool ReplayTrace::fill(Block &block) {
    _loader->fill(block);
    {
        const std::lock_guard hold(_status_lock);
        if (_totals.pass_length == 0)
            _totals = _loader->totals();
    }
    const bool more = block.pass_length == 0;
    ++_filled;
    return more;
}

void ReplayTrace::stream() {
    const auto in_use = [&](const std::atomic<uint64_t> &wanted) {
        return wanted + _blocks.size() <= _filled;
    };
    const auto released = [](const std::atomic<uint64_t> &wanted) {
        return wanted == UINT64_MAX / 2;
    };
    while (!_stop && !std::all_of(_wanted.begin(), _wanted.end(), released))
        if (std::any_of(_wanted.begin(), _wanted.end(), in_use)) {
            std::this_thread::sleep_for(std::chrono::microseconds(500));
        } else if (!fill(_blocks[_filled % _blocks.size()])) {
            if (!_files.repeatable())
                return;
            _loader.emplace(_files, _plan);
        }
}

const Block *ReplayTrace::block(unsigned shard, uint64_t number) {
    if (streams()) {
        _wanted[shard].store(number, std::memory_order_release);
        if (number >= _filled)
            return nullptr;
    }
    return &_blocks[number % _blocks.size()];
}

TraceTotals ReplayTrace::totals() const {
    const std::lock_guard hold(_status_lock);
    return _totals;
}

std::string ReplayTrace::failure() const {
    const std::lock_guard hold(_status_lock);
    return _failure;
}

uint64_t ReplayTrace::start_ns(uint64_t now_ns) {
    uint64_t earlier_ns = 0;
    return _start_ns.compare_exchange_strong(earlier_ns, now_ns) ? now_ns : earlier_ns;
}

Json summary(const ReplayTrace &trace) {
    Json fields = summary(trace.totals());
    fields.set("memory_bytes", trace.memory_bytes());
    fields.set("streams", trace.streams());
    fields.set("failure", trace.failure());
    return fields;
}

} // namespace nearslice
