// Memory for a table that one core owns: dense, or only the lines of each page that are in its
// nearest slices.
#pragma once

#include "slice/placement.hh"

namespace nearslice {

struct TableLocation {
    std::optional<unsigned> cpu; ///< the owner's, whose node the memory comes from
    Placement placement{Placement::stock};
    SliceMap *map = nullptr; ///< a placement other than stock needs this, and `cpu`
};

/// Where each byte of a table lies. Bytes of one line stay together.
struct TableLayout {
    char *base = nullptr;
    const uint8_t *lines = nullptr; ///< the place of each line in its page; null if dense
    uint32_t line_mask = 0;         ///< where all pages are alike, `lines` describes one
    uint32_t page_shift = 0;        ///< each page holds 2 to this power of the table's lines

    char *at(size_t offset) const {
        if (__builtin_expect(!lines, 1))
            return base + offset;
        const size_t line = offset / line_bytes;
        return base + (line >> page_shift) * page_bytes + lines[line & line_mask] * line_bytes +
               offset % line_bytes;
    }
};

class TableMemory {
public:
    /// The memory is zeroed. Where the map has no slices for it, the table is dense.
    TableMemory(size_t bytes, const TableLocation &location);

    const TableLayout &layout() const { return _layout; }
    bool placed() const { return _layout.lines; }
    size_t bytes() const { return _pages->region().bytes + _lines.size(); }

private:
    bool place(size_t bytes, const TableLocation &location);

    std::optional<Pages> _pages;
    std::vector<uint8_t> _lines;
    TableLayout _layout;
};

} // namespace nearslice
