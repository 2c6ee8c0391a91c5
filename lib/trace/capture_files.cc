#include "trace/capture_files.hh"

#include "trace/file_reader.hh"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <set>
#include <sys/stat.h>

namespace nearslice {
namespace {

namespace fs = std::filesystem;

/// Returns the paths in a folder, with the numbers in their names in rising order. It leaves out
/// hidden files, the drafts of OutputFile, and any second name of a file.
std::vector<std::string> list_folder(const std::string &folder) {
    std::vector<std::string> paths;
    std::error_code error;
    for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error))
        if (const fs::path &path = entry->path();
            path.filename().native()[0] != '.' && path.extension() != ".part")
            paths.push_back(path);
    if (error)
        throw InputError("cannot list folder ", folder, ": ", error.message(),
                         "; check its permissions");
    std::sort(paths.begin(), paths.end(), [](const std::string &first, const std::string &second) {
        return strverscmp(first.c_str(), second.c_str()) < 0;
    });
    std::set<std::pair<dev_t, ino_t>> seen;
    const auto is_repeat = [&](const std::string &path) {
        struct stat status {};
        return stat(path.c_str(), &status) == 0 &&
               !seen.emplace(status.st_dev, status.st_ino).second;
    };
    paths.erase(std::remove_if(paths.begin(), paths.end(), is_repeat), paths.end());
    return paths;
}

/// Returns the time of the first packet of a capture, and nothing for anything else.
std::optional<uint64_t> start_ns(const std::string &path) try {
    if (std::error_code error; fs::is_directory(path, error) || fs::is_other(path, error))
        return std::nullopt;
    FileReader reader(path, {});
    Record first{};
    return reader.next(first) ? first.time_ns : UINT64_MAX;
} catch (const NotACapture &) {
    return std::nullopt;
}

} // namespace

CaptureFiles::CaptureFiles(const std::vector<std::string> &names) {
    if (names.empty())
        throw InputError("no trace is named: give a capture file, or a folder of them");
    _name = names[0] == "-" ? "standard input" : names[0];
    if (names.size() > 1)
        _name += concat(" (and ", names.size() - 1, " more)");
    for (const std::string &name : names) {
        std::error_code error;
        if (name != "-" && fs::is_directory(name, error)) {
            add_folder(name);
            continue;
        }
        const bool is_stream = name == "-" || fs::is_other(name, error);
        if (!is_stream && names.size() > 1) // so that a wrong name fails now, not in its turn
            FileReader(name, {});
        _repeatable &= !is_stream;
        _files.push_back({name});
    }
}

std::vector<std::string> CaptureFiles::paths() const {
    std::vector<std::string> paths(_files.size());
    std::transform(_files.begin(), _files.end(), paths.begin(),
                   [](const File &file) { return file.path; });
    return paths;
}

void CaptureFiles::add_folder(const std::string &folder) {
    std::vector<File> captures;
    std::vector<std::string> others;
    for (const std::string &path : list_folder(folder))
        if (const std::optional<uint64_t> time_ns = start_ns(path))
            captures.push_back({path, *time_ns});
        else
            others.push_back(fs::path(path).filename());
    if (captures.empty())
        throw InputError("folder ", folder, " holds no capture: give pcap, pcapng or ERF files, ",
                         "or the folder that they are directly in");
    if (!others.empty())
        _warnings.push_back(concat(
            "folder ", folder, " holds ", others[0],
            others.size() > 1 ? concat(" and ", others.size() - 1, " more that are not captures")
                              : ", which is not a capture",
            "; only its captures are read"));
    std::stable_sort(captures.begin(), captures.end(), [](const File &first, const File &second) {
        return first.merged_from_ns < second.merged_from_ns;
    });
    captures[0].merged_from_ns = UINT64_MAX;
    _files.insert(_files.end(), captures.begin(), captures.end());
}

} // namespace nearslice
