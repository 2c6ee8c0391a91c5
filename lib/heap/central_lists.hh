// The central free lists. They hold the free blocks that no thread's cache has, in batches that
// change hands in constant time.
#pragma once

#include "heap/line_arena.hh"

namespace nearslice {

/// Blocks have 16, 32 or 64 bytes. There is a list for each size of each source.
inline constexpr unsigned block_sizes = 3;
inline constexpr unsigned whole_line = block_sizes - 1;

constexpr unsigned size_for(size_t bytes) {
    return (bytes > 16) + (bytes > 32);
}
constexpr size_t bytes_in_list(unsigned list) {
    return size_t{16} << list % block_sizes;
}

/// A free block carries a random mark that no block in use has, which is how a double free shows.
struct [[gnu::may_alias]] FreeBlock {
    FreeBlock *next;
    uint64_t mark; ///< in the first block of a central batch, its low bits link the batches
};

/// Ends a program that has broken the rules of malloc, as glibc does.
[[noreturn, gnu::cold]] void abort_on_misuse(const char *fault);

struct Batch {
    static constexpr unsigned max_count = lines_per_page;

    FreeBlock *first = nullptr;
    unsigned count = 0;
};

/// The caller must hold the heap's lock, except for list_of() and may_be_free().
class CentralLists {
public:
    explicit CentralLists(LineArena &arena);

    /// Returns the list that a block of the arena belongs to.
    unsigned list_of(const void *block) const { return _lists[line_of(block)]; }

    uint64_t mark() const { return _mark; }

    /// Returns true for every free block, and false for nearly every block in use.
    bool may_be_free(const void *block) const {
        return (static_cast<const FreeBlock *>(block)->mark ^ _mark) >> link_bits == 0;
    }

    /// Returns whether the block is the first of a batch here.
    bool starts_batch(const void *block) const;

    /// Takes a batch, which is empty if the source has no more. Free lines are cut up for smaller
    /// blocks, and stay so. `fresh` is the caller's stretch of dense memory, which this uses up and
    /// renews.
    Batch take(unsigned list, Region &fresh);
    void give_fresh(Region fresh);
    void give(unsigned list, Batch batch);

    /// Forgets all free blocks, as after a fork they may be half linked.
    void abandon();

    /// Returns the bytes of a source that threads have, in use or in their caches.
    size_t held(unsigned source) const { return _held[source]; }

private:
    /// The low bits of a batch's mark hold its count, and then the next batch's number among the
    /// arena's smallest blocks, from 1.
    static constexpr unsigned count_bits = 7;
    static constexpr unsigned link_bits = count_bits + 40;

    unsigned count_of(const FreeBlock *first) const {
        return (first->mark ^ _mark) % (1U << count_bits);
    }
    FreeBlock *batch_after(const FreeBlock *first) const;

    size_t line_of(const void *block) const {
        return (static_cast<const char *>(block) - _base) / line_bytes;
    }

    struct Leftover {
        Leftover *next;
        size_t bytes;
    };

    bool open_lists(const char *end) { return _list_memory.open(line_of(end) * sizeof *_lists); }
    char *take_page(Region &fresh);
    void push(unsigned list, Batch batch);
    void push_block(unsigned list, void *block);
    Batch pop(unsigned list);

    char *_base;
    uint64_t _mark;
    Pages _list_memory;
    uint16_t *_lists; ///< by line
    LineArena &_arena;
    std::vector<FreeBlock *> _batches; ///< by list
    std::vector<size_t> _held;
    Leftover *_leftovers = nullptr;
};

} // namespace nearslice
