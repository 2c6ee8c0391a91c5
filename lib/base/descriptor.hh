#pragma once

#include <unistd.h>
#include <utility>

namespace nearslice {

/// Owns a file descriptor, or -1.
class Descriptor {
public:
    explicit Descriptor(int number = -1) : _number(number) {}
    Descriptor(Descriptor &&other) noexcept : _number(std::exchange(other._number, -1)) {}
    Descriptor &operator=(Descriptor &&other) noexcept {
        std::swap(_number, other._number);
        return *this;
    }
    ~Descriptor() {
        if (_number >= 0)
            close(_number);
    }

    operator int() const { return _number; }

private:
    int _number;
};

} // namespace nearslice
