// Decodes the three formats that libarchive 3.6 cannot be trusted with. It does not verify gzip's
// checksum, it refuses zstd's long windows, and it discards up to 128 KiB of decoded data when an
// xz or zstd file is cut short. Their own libraries have none of these faults.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

namespace nearslice {

struct Decoded {
    size_t bytes;
    bool valid;
    bool at_stream_end; ///< whether the data so far ends where a stream does
};

/// Decodes from the start of `in`, which it consumes, into `out`. Streams may follow one another.
/// An empty `in` means that the file has ended.
using Decoder = std::function<Decoded(std::string_view &in, std::vector<char> &out)>;

/// How many bytes tell the formats apart.
inline constexpr size_t magic_bytes = 6;

/// Returns the decoder for a gzip, zstd or xz file that begins with `start`, and otherwise none.
Decoder choose_decoder(std::string_view start);

} // namespace nearslice
