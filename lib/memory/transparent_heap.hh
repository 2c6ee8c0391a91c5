// DPDK memory on transparent huge pages, for when DPDK has no huge pages of its own.
#pragma once

#include "base/pages.hh"

#include <string>

namespace nearslice {

/// It is private to this process, and devices cannot reach it.
class TransparentHeap {
public:
    explicit TransparentHeap(size_t bytes);

    /// All that was allocated from it must have been freed.
    ~TransparentHeap();
    TransparentHeap(const TransparentHeap &) = delete;
    TransparentHeap &operator=(const TransparentHeap &) = delete;

    /// What DPDK's allocators know it by.
    int socket() const;

private:
    std::string _name;
    Pages _pages;
};

} // namespace nearslice
