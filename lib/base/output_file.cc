#include "base/output_file.hh"

#include "base/error.hh"

#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <utility>

namespace nearslice {
namespace {

/// Returns the file that a link names, so that the link stays and that file is replaced.
std::string followed(const std::string &path) {
    std::error_code absent;
    const bool is_file_link =
        std::filesystem::is_symlink(path, absent) && std::filesystem::is_regular_file(path, absent);
    return is_file_link && path.rfind("/dev/", 0) != 0 ? std::filesystem::canonical(path).string()
                                                       : path;
}

/// Gives `file` the owner, group, mode and access list of the file at `path`. Where the group
/// cannot be kept, the new one gets no access.
void copy_permissions(const std::string &path, const struct stat &status, int file) {
    constexpr const char *access_list = "system.posix_acl_access";
    const bool kept_group = fchown(file, status.st_uid, status.st_gid) == 0 ||
                            fchown(file, static_cast<uid_t>(-1), status.st_gid) == 0;
    std::vector<char> entries(XATTR_SIZE_MAX);
    if (const ssize_t bytes = getxattr(path.c_str(), access_list, entries.data(), entries.size());
        bytes > 0)
        fsetxattr(file, access_list, entries.data(), bytes, 0);
    else
        fremovexattr(file, access_list); // the folder may have given it one
    fchmod(file, status.st_mode & (kept_group ? 0777 : 0707));
}

} // namespace

bool is_same_file(const std::string &first, const std::string &second) {
    namespace fs = std::filesystem;
    std::error_code absent;
    if (first.empty() || second.empty())
        return false;
    if (fs::exists(first, absent))
        return fs::is_regular_file(first, absent) && fs::equivalent(first, second, absent);
    const fs::path target = fs::weakly_canonical(fs::absolute(first), absent);
    return !target.empty() && target == fs::weakly_canonical(fs::absolute(second), absent);
}

void refuse_to_overwrite(const std::string &output, const std::vector<std::string> &inputs) {
    for (const std::string &input : inputs)
        if (const std::string read = input == "-" ? "/proc/self/fd/0" : input;
            access(read.c_str(), F_OK) == 0 &&
            is_same_file(read, output == "-" ? "/proc/self/fd/1" : output))
            throw InputError("writing ", output == "-" ? "standard output" : output,
                             " would overwrite the input ", input == "-" ? "file" : input,
                             ": give the output another name");
}

OutputFile::OutputFile(const std::string &path) : _path(followed(path)) {
    if (const int file = open_output(); file < 0 || !(_file = fdopen(file, "wb")))
        throw InputError("cannot write ", path, ": ", std::strerror(errno),
                         "; name a writable file in a writable folder");
}

/// Returns a descriptor, or -1 with errno set.
int OutputFile::open_output() {
    constexpr int flags = O_WRONLY | O_CREAT | O_CLOEXEC;
    if (_path == "-")
        return dup(STDOUT_FILENO);
    struct stat old {};
    const bool replaces = lstat(_path.c_str(), &old) == 0;
    if (replaces && !S_ISREG(old.st_mode))
        return open(_path.c_str(), flags | O_TRUNC, 0666);
    if (replaces && access(_path.c_str(), W_OK) != 0) // renaming would ignore its protection
        return -1;
    for (unsigned number = 1;; ++number) { // the draft never takes another file's name
        _draft = concat(_path, '.', number, ".part");
        const int file = open(_draft.c_str(), flags | O_EXCL, replaces ? 0600 : 0666);
        if (file >= 0 && replaces)
            copy_permissions(_path, old, file);
        if (file >= 0 || errno != EEXIST)
            return file;
    }
}

OutputFile::~OutputFile() {
    if (_file)
        std::fclose(_file);
    if (!_draft.empty())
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
    if (!_error && !_draft.empty() && std::rename(_draft.c_str(), _path.c_str()) != 0)
        _error = errno;
    throw_if_failed();
    _draft.clear();
}

void OutputFile::throw_if_failed() const {
    if (_error)
        throw Error("cannot write ", _path, ": ", std::strerror(_error),
                    "; make room or write elsewhere");
}

void write_file(const std::string &path, const std::string &text) {
    OutputFile file(path);
    file.write(text.data(), text.size());
    file.finish();
}

} // namespace nearslice
