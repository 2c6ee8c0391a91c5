#include "base/decoder.hh"

#include <lzma.h>
#include <new>
#include <string_view>
#include <zlib.h>
#include <zstd.h>

namespace nearslice {
namespace {

/// Runs `step` on a stream of zlib's or liblzma's, whose fields have the same names.
template <typename Stream, typename Step>
auto step_stream(Stream &stream, ByteSpan &in, ByteSpan &out, Step step) {
    stream.next_in = in.data;
    stream.avail_in = in.bytes;
    stream.next_out = out.data;
    stream.avail_out = out.bytes;
    const auto status = step();
    in.drop(in.bytes - stream.avail_in);
    out.drop(out.bytes - stream.avail_out);
    return status;
}

class GzipDecoder : public Decoder {
public:
    GzipDecoder() {
        constexpr int gzip_header = 16;
        if (inflateInit2(&_stream, MAX_WBITS + gzip_header) != Z_OK)
            throw std::bad_alloc();
    }
    ~GzipDecoder() override { inflateEnd(&_stream); }

    const char *name() const override { return "gzip"; }

    bool decode(ByteSpan &in, ByteSpan &out) override {
        if (_whole) {
            _trailing |= in.bytes > 0 && *in.data != 0x1f;
            if (_trailing || in.bytes == 0) {
                in.drop(in.bytes);
                return true;
            }
            inflateReset(&_stream);
        }
        const int status =
            step_stream(_stream, in, out, [&] { return inflate(&_stream, Z_NO_FLUSH); });
        _whole = status == Z_STREAM_END;
        return _whole || status == Z_OK || status == Z_BUF_ERROR;
    }

private:
    z_stream _stream{};
    bool _trailing = false; ///< padding follows the last stream; gzip itself ignores it too
};

class ZstdDecoder : public Decoder {
public:
    ZstdDecoder() : _context(ZSTD_createDCtx()) {
        if (!_context)
            throw std::bad_alloc();
        ZSTD_DCtx_setParameter(_context, ZSTD_d_windowLogMax, most_window_bits);
    }
    ~ZstdDecoder() override { ZSTD_freeDCtx(_context); }

    const char *name() const override { return "zstd"; }

    bool decode(ByteSpan &in, ByteSpan &out) override {
        ZSTD_inBuffer from = {in.data, in.bytes, 0};
        ZSTD_outBuffer to = {out.data, out.bytes, 0};
        const size_t wanted = ZSTD_decompressStream(_context, &to, &from);
        in.drop(from.pos);
        out.drop(to.pos);
        if (from.pos || to.pos)
            _whole = wanted == 0;
        return !ZSTD_isError(wanted);
    }

private:
    ZSTD_DCtx *_context;
};

class XzDecoder : public Decoder {
public:
    XzDecoder() {
        if (lzma_stream_decoder(&_stream, uint64_t{1} << most_window_bits, LZMA_CONCATENATED) !=
            LZMA_OK)
            throw std::bad_alloc();
    }
    ~XzDecoder() override { lzma_end(&_stream); }

    const char *name() const override { return "xz"; }

    bool decode(ByteSpan &in, ByteSpan &out) override {
        const lzma_action action = in.bytes ? LZMA_RUN : LZMA_FINISH;
        const lzma_ret status =
            step_stream(_stream, in, out, [&] { return lzma_code(&_stream, action); });
        _whole = status == LZMA_STREAM_END;
        return _whole || status == LZMA_OK || status == LZMA_BUF_ERROR;
    }

private:
    lzma_stream _stream = LZMA_STREAM_INIT;
};

} // namespace

std::unique_ptr<Decoder> Decoder::choose(ByteSpan start) {
    using namespace std::string_view_literals;
    const std::string_view head(reinterpret_cast<const char *>(start.data), start.bytes);
    const auto begins = [&](std::string_view magic) {
        return head.substr(0, magic.size()) == magic;
    };
    if (begins("\x1f\x8b"))
        return std::make_unique<GzipDecoder>();
    if (begins("\x28\xb5\x2f\xfd") || begins("\x50\x2a\x4d\x18")) // pzstd starts with the latter
        return std::make_unique<ZstdDecoder>();
    if (begins("\xfd\x37\x7a\x58\x5a\0"sv))
        return std::make_unique<XzDecoder>();
    return nullptr;
}

} // namespace nearslice
