#include "base/decoder.hh"

#include <lzma.h>
#include <memory>
#include <zlib.h>
#include <zstd.h>

namespace nearslice {
namespace {

constexpr unsigned max_window_bits = 30; // a file may ask its decoder to keep 1 GiB of history

/// Runs `step` on a stream of zlib's or liblzma's, whose fields have the same names.
template <typename Stream, typename Step>
auto run_step(Stream &stream, std::string_view &in, std::vector<char> &out, Step step) {
    stream.next_in = reinterpret_cast<uint8_t *>(const_cast<char *>(in.data()));
    stream.avail_in = in.size();
    stream.next_out = reinterpret_cast<uint8_t *>(out.data());
    stream.avail_out = out.size();
    const auto status = step();
    in.remove_prefix(in.size() - stream.avail_in);
    return std::pair<size_t, decltype(step())>(out.size() - stream.avail_out, status);
}

Decoder gzip_decoder() {
    constexpr int with_gzip_header = 16;
    const std::shared_ptr<z_stream> stream(new z_stream{}, [](z_stream *ended) {
        inflateEnd(ended);
        delete ended;
    });
    if (inflateInit2(stream.get(), MAX_WBITS + with_gzip_header) != Z_OK)
        throw std::bad_alloc();
    return
        [stream, at_end = false](std::string_view &in, std::vector<char> &out) mutable -> Decoded {
            if (at_end) { // zeros may pad a stream, and anything else must be the next stream
                in.remove_prefix(std::min(in.find_first_not_of('\0'), in.size()));
                if (in.empty())
                    return {0, true, true};
                inflateReset(stream.get());
            }
            const auto [bytes, status] =
                run_step(*stream, in, out, [&] { return inflate(stream.get(), Z_NO_FLUSH); });
            at_end = status == Z_STREAM_END;
            return {bytes, at_end || status == Z_OK || status == Z_BUF_ERROR, at_end};
        };
}

Decoder zstd_decoder() {
    const std::shared_ptr<ZSTD_DCtx> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
    if (!context)
        throw std::bad_alloc();
    ZSTD_DCtx_setParameter(context.get(), ZSTD_d_windowLogMax, max_window_bits);
    return [context, at_end = false](std::string_view &in, std::vector<char> &out) mutable {
        ZSTD_inBuffer from = {in.data(), in.size(), 0};
        ZSTD_outBuffer to = {out.data(), out.size(), 0};
        const size_t wanted = ZSTD_decompressStream(context.get(), &to, &from);
        in.remove_prefix(from.pos);
        if (from.pos || to.pos)
            at_end = wanted == 0;
        return Decoded{to.pos, !ZSTD_isError(wanted), at_end};
    };
}

Decoder xz_decoder() {
    const std::shared_ptr<lzma_stream> stream(new lzma_stream{}, [](lzma_stream *ended) {
        lzma_end(ended);
        delete ended;
    });
    if (lzma_stream_decoder(stream.get(), 1U << max_window_bits, LZMA_CONCATENATED) != LZMA_OK)
        throw std::bad_alloc();
    return [stream](std::string_view &in, std::vector<char> &out) {
        const lzma_action action = in.empty() ? LZMA_FINISH : LZMA_RUN;
        const auto [bytes, status] =
            run_step(*stream, in, out, [&] { return lzma_code(stream.get(), action); });
        const bool at_end = status == LZMA_STREAM_END;
        return Decoded{bytes, at_end || status == LZMA_OK || status == LZMA_BUF_ERROR, at_end};
    };
}

} // namespace

Decoder choose_decoder(std::string_view start) {
    using namespace std::string_view_literals;
    const auto begins = [&](std::string_view magic) { return start.rfind(magic, 0) == 0; };
    if (begins("\x1f\x8b"))
        return gzip_decoder();
    if (begins("\x28\xb5\x2f\xfd") || begins("\x50\x2a\x4d\x18")) // pzstd starts with the latter
        return zstd_decoder();
    return begins("\xfd\x37\x7a\x58\x5a\0"sv) ? xz_decoder() : nullptr;
}

} // namespace nearslice
