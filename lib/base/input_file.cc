#include "base/input_file.hh"

#include "base/error.hh"

#include <algorithm>
#include <archive.h>
#include <cerrno>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utility>

namespace nearslice {
namespace {

constexpr size_t input_buffer_bytes = 128 << 10;

/// Enables each filter that this libarchive has built in. It would run a program for any other.
void enable_filters(archive *reader) {
    for (const auto enable : {archive_read_support_filter_bzip2, archive_read_support_filter_lz4})
        if (const std::shared_ptr<archive> trial(archive_read_new(), archive_read_free);
            trial && enable(trial.get()) == ARCHIVE_OK)
            enable(reader);
}

} // namespace

InputFile::InputFile(const std::string &path, const char *kind, const InputLimits &limits)
    : _name(path == "-" ? "standard input" : path), _kind(kind), _limits(limits),
      _file(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                        : open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    struct stat status {};
    if (_file < 0 || fstat(_file, &status) != 0)
        throw InputError("cannot open ", kind, " ", _name, ": ", std::strerror(errno),
                         "; check the path and its permissions");
    if (isatty(_file))
        throw InputError(_name, " is a terminal: pipe the ", kind, " in, or name its file");
    _file_bytes = S_ISREG(status.st_mode) ? status.st_size : 0;
    _repeatable = S_ISREG(status.st_mode) && path != "-";

    _stored_buffer.resize(input_buffer_bytes);
    while (_stored.size() < magic_bytes && read_stored()) {
    }
    if ((_decoder = choose_decoder(_stored)))
        _decoded_buffer.resize(input_buffer_bytes);
    else
        open_archive();
}

std::optional<double> InputFile::fraction_read() const {
    if (_file_bytes == 0)
        return std::nullopt;
    return static_cast<double>(_stored_bytes) / static_cast<double>(_file_bytes);
}

size_t InputFile::read_across_buffers(char *buffer, size_t bytes) {
    size_t got = 0;
    while (got < bytes && (!_ready.empty() || refill())) {
        const size_t piece = _ready.copy(buffer + got, bytes - got);
        _ready.remove_prefix(piece);
        got += piece;
    }
    return got;
}

/// Adds to `_stored`, which is empty or starts its buffer. Returns false at the end of the file.
bool InputFile::read_stored() {
    constexpr int timeout_ms = 100;

    while (!_ended) {
        if (_limits.stop && *_limits.stop)
            throw Interrupted();
        pollfd readable = {_file, POLLIN, 0};
        if (poll(&readable, 1, timeout_ms) <= 0)
            continue;
        const ssize_t got =
            ::read(_file, &_stored_buffer[_stored.size()], _stored_buffer.size() - _stored.size());
        if (got > 0) {
            _stored = {_stored_buffer.data(), _stored.size() + got};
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
    constexpr uint64_t always_allowed = uint64_t{512} << 20;
    constexpr uint64_t max_ratio = 500;
    const bool compressed = _decoder || (_archive && archive_filter_count(_archive.get()) > 1);
    _ready = _decoder ? next_from_decoder() : _archive ? next_from_archive() : std::string_view();
    _decoded_bytes += _ready.size();
    const uint64_t limit = _limits.decompressed_bytes
                               ? _limits.decompressed_bytes
                               : std::max(always_allowed, max_ratio * _stored_bytes);
    if (compressed && _decoded_bytes > limit)
        throw InputError(_kind, " ", _name, " decompresses to more than the limit of ", limit,
                         " bytes: if it is genuine, raise --max-decompressed, or LoadGen's "
                         "MAX_DECOMPRESSED");
    return !_ready.empty();
}

std::string_view InputFile::next_from_decoder() {
    for (;;) {
        const bool ended = _stored.empty() && !read_stored();
        const Decoded decoded = _decoder(_stored, _decoded_buffer);
        if (!decoded.valid)
            throw InputError(
                _kind, " ", _name, " is damaged: its compressed data is invalid, is ",
                "followed by other data, or needs over 1 GiB to decode; copy it again");
        _cut_short = ended && decoded.bytes == 0 && !decoded.at_stream_end;
        if (ended || decoded.bytes > 0)
            return {_decoded_buffer.data(), decoded.bytes};
    }
}

void InputFile::open_archive() {
    const auto supply = [](archive *, void *self, const void **block) -> la_ssize_t {
        InputFile &file = *static_cast<InputFile *>(self);
        try {
            if (file._stored.empty())
                file.read_stored();
        } catch (...) {
            file._read_error = std::current_exception();
            return ARCHIVE_FATAL;
        }
        *block = file._stored.data();
        return std::exchange(file._stored, {}).size();
    };
    _archive.reset(archive_read_new(), archive_read_free);
    if (!_archive)
        throw std::bad_alloc();
    enable_filters(_archive.get());
    archive_read_support_format_raw(_archive.get());
    archive_read_support_format_empty(_archive.get());
    int status = archive_read_open(_archive.get(), this, nullptr, supply, nullptr);
    if (archive_entry *entry = nullptr; status == ARCHIVE_OK)
        status = archive_read_next_header(_archive.get(), &entry);
    if (status != ARCHIVE_OK)
        end_archive(status);
}

/// The blocks of a plain file come back as they were read, without a copy.
std::string_view InputFile::next_from_archive() {
    const void *block = nullptr;
    size_t bytes = 0;
    la_int64_t offset = 0;
    const int status = archive_read_data_block(_archive.get(), &block, &bytes, &offset);
    if (status == ARCHIVE_OK)
        return {static_cast<const char *>(block), bytes};
    end_archive(status);
    return {};
}

/// libarchive reports a short file and a damaged one alike, but only for the first has it asked
/// for more than the file holds.
void InputFile::end_archive(int status) {
    const std::shared_ptr<archive> reader = std::move(_archive);
    if (_read_error)
        std::rethrow_exception(_read_error);
    const char *cause = archive_error_string(reader.get());
    if (status != ARCHIVE_EOF && !_ended)
        throw InputError(_kind, " ", _name, " is damaged, or needs too much memory to decode (",
                         cause ? cause : "no reason given",
                         "); copy it again, or decompress it first");
    const auto used_bytes = static_cast<uint64_t>(archive_filter_bytes(reader.get(), -1));
    if (status == ARCHIVE_EOF && (used_bytes < _stored_bytes || read_stored()))
        throw InputError(_kind, " ", _name, " has other data after its compressed data: keep the ",
                         "parts in separate files");
    _cut_short = status != ARCHIVE_EOF;
}

} // namespace nearslice
