#include "base/input_file.hh"

#include "base/error.hh"

#include <cerrno>
#include <cstring>
#include <zlib.h>

namespace nearslice {

InputFile::InputFile(const std::string &path, const char *kind)
    : _path(path), _kind(kind), _file(gzopen(path.c_str(), "rbe")) {
    if (!_file)
        throw InputError("cannot open ", kind, " ", path, ": ", std::strerror(errno),
                         "; check the path and its permissions");
    gzbuffer(_file, 256 << 10);
}

InputFile::~InputFile() {
    gzclose(_file);
}

size_t InputFile::read(void *buffer, size_t bytes) {
    const size_t got = gzfread(buffer, 1, bytes, _file);
    if (got == bytes)
        return got;
    int status = Z_OK;
    gzerror(_file, &status);
    if (status == Z_ERRNO)
        throw InputError("cannot read ", _kind, " ", _path, ": ", std::strerror(errno),
                         "; name a readable file");
    if (status != Z_OK && status != Z_BUF_ERROR)
        throw InputError(_kind, " ", _path, " is damaged: its gzip data is invalid; copy it again");
    _cut_short = status == Z_BUF_ERROR;
    return got;
}

} // namespace nearslice
