#include "base/output_file.hh"

#include "base/error.hh"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <sys/stat.h>
#include <unistd.h>
#include <utility>

namespace nearslice {
namespace {

/// A link stays, and the file that it names is replaced.
std::string followed(const std::string &path) {
    std::error_code absent;
    const bool is_file_link =
        std::filesystem::is_symlink(path, absent) && std::filesystem::is_regular_file(path, absent);
    return is_file_link && path.rfind("/dev/", 0) != 0 ? std::filesystem::canonical(path).string()
                                                       : path;
}

/// Only a regular file may be replaced by renaming. The draft never takes another file's name.
std::string draft_name(const std::string &path) {
    struct stat status {};
    if (path == "-" || (lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)))
        return path;
    std::string draft = path + ".part";
    for (unsigned number = 2; lstat(draft.c_str(), &status) == 0; ++number)
        draft = concat(path, '.', number, ".part");
    return draft;
}

} // namespace

OutputFile::OutputFile(const std::string &path)
    : _path(followed(path)), _draft(draft_name(_path)),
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
