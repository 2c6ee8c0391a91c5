// A capture made ready to replay: whole in memory, or streamed through a ring of blocks.
#pragma once

#include "base/json.hh"
#include "loadgen/block_loader.hh"

#include <deque>
#include <mutex>
#include <thread>

namespace nearslice {

class ReplayTrace {
public:
    /// The smallest budget of memory.
    static constexpr uint64_t min_bytes = 4 * Block::bytes;

    /// Loads as much as the plan's memory holds. If there is more, a thread on `reader_cpus` reads
    /// it as the blocks are used up. Throws InputError if it cannot be replayed as planned.
    ReplayTrace(const CaptureFiles &files, const ReplayPlan &plan,
                const std::vector<unsigned> &reader_cpus = {});
    ~ReplayTrace();

    /// Checks the plan and reads a whole capture, keeping none of it. Only these totals have the
    /// flows.
    static TraceTotals scan(const CaptureFiles &files, const ReplayPlan &plan);

    /// Returns block `number`, counted through all passes, or null if it is not read yet. By
    /// asking, a shard gives up the blocks before it.
    const Block *block(unsigned shard, uint64_t number);

    /// Returns one pass over a trace that does not stream. A shard may change its own frames before
    /// it starts.
    std::deque<Block> &blocks() { return _blocks; }

    /// Says that a shard needs no more blocks.
    void release(unsigned shard) { _wanted[shard] = UINT64_MAX / 2; }

    /// Returns whether block `number` will never come.
    bool lacks(uint64_t number) const { return _ended && number >= _filled; }

    const ReplayPlan &plan() const { return _plan; }
    bool streams() const { return _reader.joinable(); }
    uint64_t memory_bytes() const { return _blocks.size() * Block::bytes; }

    /// Returns what the trace has left of its budget of memory.
    uint64_t spare_bytes() const { return _budget_bytes - memory_bytes(); }

    /// Returns the totals so far. While a trace streams they grow, until its first pass has been
    /// read.
    TraceTotals totals() const;

    /// Returns why streaming ended early, if it did.
    std::string failure() const;

    /// Returns the time at which all shards' schedules start, which is that of the first to ask.
    uint64_t start_ns(uint64_t now_ns);

private:
    bool fill(Block &block);
    void stream();

    CaptureFiles _files;
    ReplayPlan _plan;
    uint64_t _budget_bytes;
    std::atomic<bool> _stop{false};
    std::optional<BlockLoader> _loader;
    std::deque<Block> _blocks;
    std::vector<std::atomic<uint64_t>> _wanted; ///< by shard
    std::atomic<uint64_t> _filled{0};
    std::atomic<bool> _ended{false};
    std::atomic<uint64_t> _start_ns{0};

    mutable std::mutex _status_lock;
    TraceTotals _totals;
    std::string _failure;
    std::thread _reader;
};

Json summary(const ReplayTrace &trace);

} // namespace nearslice
