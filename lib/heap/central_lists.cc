#include "heap/central_lists.hh"

#include "base/error.hh"
#include "base/statistics.hh"

#include <cstdio>
#include <cstdlib>

namespace nearslice {

void abort_on_misuse(const char *fault) {
    std::fprintf(stderr, "nearslice: %s\n", fault);
    std::abort();
}

/// The mark's top bits are 10, so that it is like no pointer and no small number.
CentralLists::CentralLists(LineArena &arena)
    : _base(arena.all().base), _mark(random_seed() >> 2 | uint64_t{1} << 63),
      _list_memory(arena.all().bytes / line_bytes * sizeof(uint16_t), Pages::Untouched{}),
      _lists(_list_memory.as<uint16_t>()), _arena(arena), _batches(arena.sources() * block_sizes),
      _held(arena.sources()) {
    if (_batches.size() > UINT16_MAX)
        throw InputError("too many CPUs for one heap: run the program on fewer");
    if (!open_lists(_base + arena.placed_bytes()))
        throw std::bad_alloc();
    for (const LineArena::Zone &zone : arena.zones()) // backwards, so that addresses rise
        for (char *line = zone.region.base + zone.region.bytes; line != zone.region.base;) {
            line -= line_bytes;
            const unsigned source = zone.first_source + arena.map().slice_of(zone.cpu, line);
            push_block(source * block_sizes + whole_line, line);
        }
}

void CentralLists::push(unsigned list, Batch batch) {
    const auto *next = reinterpret_cast<const char *>(_batches[list]);
    const uint64_t number = next ? (next - _base) / sizeof(FreeBlock) + 1 : 0;
    batch.first->mark = _mark ^ (number << count_bits | batch.count);
    _batches[list] = batch.first;
}

FreeBlock *CentralLists::batch_after(const FreeBlock *first) const {
    const uint64_t number = (first->mark ^ _mark) >> count_bits;
    return number ? reinterpret_cast<FreeBlock *>(_base) + number - 1 : nullptr;
}

Batch CentralLists::pop(unsigned list) {
    FreeBlock *first = _batches[list];
    if (!first)
        return {};
    if (!may_be_free(first))
        abort_on_misuse("malloc(): a free block has been written to");
    _batches[list] = batch_after(first);
    const unsigned count = count_of(first);
    first->mark = _mark;
    return {first, count};
}

bool CentralLists::starts_batch(const void *block) const {
    const FreeBlock *first = _batches[list_of(block)];
    while (first && first != block)
        first = batch_after(first);
    return first;
}

void CentralLists::push_block(unsigned list, void *block) {
    const bool has_room = _batches[list] && count_of(_batches[list]) < Batch::max_count;
    const Batch open = has_room ? pop(list) : Batch{};
    _lists[line_of(block)] = list;
    push(list, {new (block) FreeBlock{open.first, _mark}, open.count + 1});
}

void CentralLists::abandon() {
    std::fill(_batches.begin(), _batches.end(), nullptr);
    _leftovers = nullptr;
}

void CentralLists::give_fresh(Region fresh) {
    if (fresh.bytes > 0)
        _leftovers = new (fresh.base) Leftover{_leftovers, fresh.bytes};
}

char *CentralLists::take_page(Region &fresh) {
    if (fresh.bytes == 0 && _leftovers) {
        fresh = {reinterpret_cast<char *>(_leftovers), _leftovers->bytes};
        _leftovers = _leftovers->next;
    }
    if ((fresh.bytes == 0 && (fresh = _arena.take_dense()).bytes == 0) ||
        !open_lists(fresh.base + page_bytes))
        return nullptr;
    fresh = {fresh.base + page_bytes, fresh.bytes - page_bytes};
    return fresh.base - page_bytes;
}

Batch CentralLists::take(unsigned list, Region &fresh) {
    const unsigned source = list / block_sizes;
    const unsigned lines = source * block_sizes + whole_line;
    const size_t bytes = bytes_in_list(list);
    if (!_batches[list] && !_batches[lines] && source < LineArena::first_placed)
        if (char *page = take_page(fresh))
            for (size_t at = page_bytes; at > 0; at -= bytes)
                push_block(list, page + at - bytes);
    if (!_batches[list])
        for (FreeBlock *next = pop(lines).first; next;) {
            char *line = reinterpret_cast<char *>(next);
            next = next->next;
            for (size_t at = line_bytes; at > 0; at -= bytes)
                push_block(list, line + at - bytes);
        }
    const Batch batch = pop(list);
    _held[source] += batch.count * bytes;
    return batch;
}

void CentralLists::give(unsigned list, Batch batch) {
    if (batch.count == 0)
        return;
    _held[list / block_sizes] -= batch.count * bytes_in_list(list);
    push(list, batch);
}

} // namespace nearslice
