// An array that is placed a cache line at a time, so it is not contiguous.
#pragma once

#include "heap.hh"

#include <algorithm>
#include <cstring>
#include <stdexcept>

namespace nearslice {

/// Elements of up to 64 bytes share lines and never straddle one. A larger one takes several
/// lines, and is reached by copying. The table of lines is dense, and takes 8 bytes for each.
template <typename T>
class ScatteredArray {
    static constexpr size_t line = 64;
    static constexpr size_t per_line = std::max<size_t>(line / sizeof(T), 1);
    static constexpr size_t lines_each = (sizeof(T) + line - 1) / line;
    static_assert(std::is_trivially_copyable_v<T>, "elements are copied as bytes");

public:
    /// The elements are zeroed. Throws std::bad_alloc.
    explicit ScatteredArray(size_t size, Heap &heap = Heap::standard()) : ScatteredArray(heap) {
        if (size > _lines.max_size() / lines_each)
            throw std::bad_array_new_length();
        const size_t lines = (size + per_line - 1) / per_line * lines_each;
        _lines.reserve(lines);
        while (_lines.size() < lines)
            _lines.push_back(static_cast<char *>(std::memset(heap.allocate(line, line), 0, line)));
        _size = size;
    }

    ScatteredArray(ScatteredArray &&other) noexcept : _heap(other._heap) { swap(other); }
    ScatteredArray &operator=(ScatteredArray &&other) noexcept {
        swap(other);
        return *this;
    }

    ~ScatteredArray() {
        for (char *one : _lines)
            _heap->release(one);
    }

    void swap(ScatteredArray &other) noexcept {
        std::swap(_heap, other._heap);
        std::swap(_size, other._size);
        _lines.swap(other._lines);
    }

    size_t size() const noexcept { return _size; }

    T &operator[](size_t index) noexcept { return *element(index); }
    const T &operator[](size_t index) const noexcept { return *element(index); }

    /// These two throw std::out_of_range.
    T get(size_t index) const {
        T value;
        for_each_piece(index, [&](char *piece, size_t at, size_t bytes) {
            std::memcpy(reinterpret_cast<char *>(&value) + at, piece, bytes);
        });
        return value;
    }

    void set(size_t index, const T &value) {
        for_each_piece(index, [&](char *piece, size_t at, size_t bytes) {
            std::memcpy(piece, reinterpret_cast<const char *>(&value) + at, bytes);
        });
    }

private:
    explicit ScatteredArray(Heap &heap) : _heap(&heap) {}

    T *element(size_t index) const {
        static_assert(sizeof(T) <= line, "an element of several lines needs get() and set()");
        return reinterpret_cast<T *>(_lines[index / per_line]) + index % per_line;
    }

    template <typename Visit>
    void for_each_piece(size_t index, Visit visit) const {
        if (index >= _size)
            throw std::out_of_range("the index is past the end of a ScatteredArray");
        for (size_t at = 0; at < sizeof(T); at += line)
            visit(_lines[index / per_line * lines_each + at / line] + index % per_line * sizeof(T),
                  at, std::min(line, sizeof(T) - at));
    }

    Heap *_heap;
    size_t _size = 0;
    std::vector<char *> _lines;
};

} // namespace nearslice
