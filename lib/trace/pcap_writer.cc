#include "trace/pcap_writer.hh"

#include "base/clock.hh"
#include "base/error.hh"
#include "trace/pcap_format.hh"

#include <cerrno>
#include <cstring>
#include <sys/stat.h>
#include <utility>

namespace nearslice {
namespace {

/// Only a regular file may be replaced by renaming.
std::string draft_name(const std::string &path) {
    struct stat status {};
    return lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode) ? path : path + ".part";
}

} // namespace

PcapWriter::PcapWriter(const std::string &path)
    : _path(path), _draft(draft_name(path)), _file(std::fopen(_draft.c_str(), "wbe")) {
    if (!_file)
        throw InputError("cannot write ", path, ": ", std::strerror(errno),
                         "; name a file in a writable folder");
    const PcapFileHeader header;
    put(&header, sizeof header);
}

PcapWriter::~PcapWriter() {
    if (_file)
        std::fclose(_file);
    if (_draft != _path)
        std::remove(_draft.c_str());
}

void PcapWriter::write(const uint8_t *frame, uint32_t bytes, uint64_t time_ns) {
    const PcapRecordHeader header = {static_cast<uint32_t>(time_ns / ns_per_second),
                                     static_cast<uint32_t>(time_ns % ns_per_second), bytes, bytes};
    put(&header, sizeof header);
    put(frame, bytes);
}

void PcapWriter::put(const void *data, size_t bytes) {
    if (!_error && std::fwrite(data, 1, bytes, _file) != bytes)
        _error = errno;
}

void PcapWriter::finish() {
    if (std::fclose(std::exchange(_file, nullptr)) != 0 && !_error)
        _error = errno;
    if (!_error && _draft != _path && std::rename(_draft.c_str(), _path.c_str()) != 0)
        _error = errno;
    if (_error)
        throw Error("cannot write ", _path, ": ", std::strerror(_error),
                    "; make room or write elsewhere");
}

} // namespace nearslice
