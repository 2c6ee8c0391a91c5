#include "base/output_file.hh"

#include "base/error.hh"

#include <cerrno>
#include <cstring>
#include <sys/stat.h>
#include <unistd.h>
#include <utility>

namespace nearslice {
namespace {

/// Only a regular file may be replaced by renaming.
std::string draft_name(const std::string &path) {
    struct stat status {};
    const bool special = lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
    return special || path == "-" ? path : path + ".part";
}

} // namespace

OutputFile::OutputFile(const std::string &path)
    : _path(path), _draft(draft_name(path)),
      _file(path == "-" ? fdopen(dup(STDOUT_FILENO), "wb") : std::fopen(_draft.c_str(), "wbe")) {
    if (!_file)
        throw InputError("cannot write ", path, ": ", std::strerror(errno),
                         "; name a file in a writable folder");
}

OutputFile::~OutputFile() {
    if (_file)
        std::fclose(_file);
    if (_draft != _path)
        std::remove(_draft.c_str());
}

void OutputFile::write(const void *data, size_t bytes) {
    if (!_error && fwrite_unlocked(data, 1, bytes, _file) != bytes)
        _error = errno;
}

void OutputFile::flush() {
    if (std::fflush(_file) != 0 && !_error)
        _error = errno;
    throw_if_failed();
}

void OutputFile::finish() {
    if (std::fclose(std::exchange(_file, nullptr)) != 0 && !_error)
        _error = errno;
    if (!_error && _draft != _path && std::rename(_draft.c_str(), _path.c_str()) != 0)
        _error = errno;
    throw_if_failed();
}

void OutputFile::throw_if_failed() const {
    if (_error)
        throw Error("cannot write ", _path, ": ", std::strerror(_error),
                    "; make room or write elsewhere");
}

} // namespace nearslice
