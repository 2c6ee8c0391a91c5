#include "heap/depot.hh"

#include "base/error.hh"

namespace nearslice {

Depot::Depot(LineArena &arena)
    : _base(arena.all().base),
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

void Depot::push(unsigned list, Batch batch) {
    batch.first->next_batch = reinterpret_cast<uintptr_t>(_batches[list]);
    batch.first->count = batch.count;
    _batches[list] = batch.first;
}

Batch Depot::pop(unsigned list) {
    FreeBlock *first = _batches[list];
    if (!first)
        return {};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the smallest block has room for no more
    _batches[list] = reinterpret_cast<FreeBlock *>(uintptr_t{first->next_batch});
    return {first, static_cast<unsigned>(first->count)};
}

void Depot::push_block(unsigned list, void *block) {
    const Batch open = _batches[list] && _batches[list]->count < Batch::most ? pop(list) : Batch{};
    _lists[line_of(block)] = list;
    push(list, {new (block) FreeBlock{open.first, 0, 0}, open.count + 1});
}

void Depot::abandon() {
    std::fill(_batches.begin(), _batches.end(), nullptr);
    _leftovers = nullptr;
}

void Depot::give_fresh(Region fresh) {
    if (fresh.bytes > 0)
        _leftovers = new (fresh.base) Leftover{_leftovers, fresh.bytes};
}

char *Depot::take_page(Region &fresh) {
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

Batch Depot::take(unsigned list, Region &fresh) {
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

void Depot::give(unsigned list, Batch batch) {
    if (batch.count == 0)
        return;
    _held[list / block_sizes] -= batch.count * bytes_in_list(list);
    push(list, batch);
}

} // namespace nearslice
