// What the libFuzzer targets share. `./dev fuzz` runs them.
#pragma once

#include "base/error.hh"
#include "net/checksum.hh"

#include <sys/mman.h>
#include <unistd.h>
#include <vector>

namespace nearslice {

inline void require(bool holds) {
    if (!holds)
        std::abort();
}

/// A path at which the text can be read, until the next call with the same `slot`.
template <int slot = 0>
const std::string &as_file(std::string_view text) {
    static const int file = memfd_create("input", 0);
    static const std::string path = concat("/proc/self/fd/", file);
    require(ftruncate(file, 0) == 0 &&
            pwrite(file, text.data(), text.size(), 0) == static_cast<ssize_t>(text.size()));
    return path;
}

/// An InputError is the right answer to bad input. Any other exception is a finding.
template <typename Work>
void may_refuse(Work work) {
    try {
        work();
    } catch (const InputError &) {
    }
}

/// Takes a two-byte length and that many bytes, into a buffer so exact that any overrun shows.
inline std::vector<uint8_t> take_piece(std::string_view &input) {
    const size_t bytes = input.size() < 2 ? 0 : load<uint16_t>(input.data()) % 2048;
    input.remove_prefix(std::min<size_t>(2, input.size()));
    const std::string_view piece = input.substr(0, bytes);
    input.remove_prefix(piece.size());
    return {piece.begin(), piece.end()};
}

} // namespace nearslice

// The linter reads all the targets as one source, and each has an entry point of one name.
#ifdef __clang_analyzer__
#define FUZZ_TARGET(function)                                                                      \
    [[maybe_unused]] static auto *const used_##function = nearslice::function;
#else
#define FUZZ_TARGET(function)                                                                      \
    extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {                     \
        nearslice::may_refuse([&] {                                                                \
            nearslice::function({reinterpret_cast<const char *>(data), bytes});                    \
        });                                                                                        \
        return 0;                                                                                  \
    }
#endif
