#include "base/input_file.hh"

#include "base/error.hh"

#include <algorithm>
#include <cerrno>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utility>

namespace nearslice {
namespace {

constexpr size_t input_buffer_bytes = 128 << 10;

} // namespace

InputFile::Descriptor::~Descriptor() {
    if (number >= 0)
        close(number);
}

InputFile::InputFile(const std::string &path, const char *kind, const InputLimits &limits)
    : _name(path == "-" ? "standard input" : path), _kind(kind), _limits(limits),
      _file(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                        : open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    struct stat status {};
    if (_file.number < 0 || fstat(_file.number, &status) != 0)
        throw InputError("cannot open ", kind, " ", _name, ": ", std::strerror(errno),
                         "; check the path and its permissions");
    if (isatty(_file.number))
        throw InputError(_name, " is a terminal: pipe the ", kind, " in, or name its file");
    _file_bytes = S_ISREG(status.st_mode) ? status.st_size : 0;
    _repeatable = S_ISREG(status.st_mode) && path != "-";

    _stored_buffer.resize(input_buffer_bytes);
    while (_stored.bytes < Decoder::magic_bytes && read_stored()) {
    }
    _decoder = Decoder::choose(_stored);
    if (_decoder)
        _decoded_buffer.resize(input_buffer_bytes);
}

std::optional<double> InputFile::fraction_read() const {
    if (_file_bytes == 0)
        return std::nullopt;
    return static_cast<double>(_stored_bytes) / static_cast<double>(_file_bytes);
}

size_t InputFile::read_across_buffers(uint8_t *buffer, size_t bytes) {
    size_t got = 0;
    while (got < bytes && (_ready.bytes > 0 || refill())) {
        const size_t piece = std::min(bytes - got, _ready.bytes);
        std::memcpy(buffer + got, _ready.data, piece);
        _ready.drop(piece);
        got += piece;
    }
    return got;
}

/// Adds to `_stored`, which is empty or starts its buffer. Returns false at the end of the file.
bool InputFile::read_stored() {
    constexpr int patience_ms = 100;
    _stored.data = _stored_buffer.data();
    while (!_ended) {
        if (_limits.stop && *_limits.stop)
            throw Interrupted();
        pollfd readable = {_file.number, POLLIN, 0};
        if (poll(&readable, 1, patience_ms) <= 0)
            continue;
        const ssize_t got = ::read(_file.number, _stored.data + _stored.bytes,
                                   _stored_buffer.size() - _stored.bytes);
        if (got > 0) {
            _stored.bytes += got;
            _stored_bytes += got;
            return true;
        }
        if (got < 0 && errno != EINTR && errno != EAGAIN)
            throw InputError("cannot read ", _kind, " ", _name, ": ", std::strerror(errno),
                             "; name a readable file");
        _ended = got == 0;
    }
    return false;
}

bool InputFile::refill() {
    for (;;) {
        const bool ended = _stored.bytes == 0 && !read_stored();
        if (!_decoder) {
            _ready = std::exchange(_stored, {});
            return !ended;
        }
        ByteSpan room = {_decoded_buffer.data(), _decoded_buffer.size()};
        if (!_decoder->decode(_stored, room))
            throw InputError(_kind, " ", _name, " is damaged: its ", _decoder->name(),
                             " data is invalid, or needs over 1 GiB to decode; copy it again");
        _ready = {_decoded_buffer.data(), _decoded_buffer.size() - room.bytes};
        _decoded_bytes += _ready.bytes;
        check_expansion();
        if (_ready.bytes > 0)
            return true;
        if (ended) {
            _cut_short = !_decoder->whole();
            return false;
        }
    }
}

void InputFile::check_expansion() const {
    constexpr uint64_t always_allowed = uint64_t{1} << 30;
    constexpr uint64_t most_ratio = 500;
    const uint64_t limit = _limits.decompressed_bytes
                               ? _limits.decompressed_bytes
                               : std::max(always_allowed, most_ratio * _stored_bytes);
    if (_decoded_bytes > limit)
        throw InputError(_kind, " ", _name, " decompresses to more than the limit of ", limit,
                         " bytes: if it is genuine, raise --max-decompressed, or LoadGen's "
                         "MAX_DECOMPRESSED");
}

} // namespace nearslice
