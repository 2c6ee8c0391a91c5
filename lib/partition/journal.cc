#include "partition/journal.hh"

#include "base/clock.hh"
#include "base/error.hh"

#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <sys/file.h>
#include <sys/stat.h>

namespace nearslice {
namespace {

constexpr const char *journal_heading = "nearslice journal 1";

/// Journals are under /run, which a restart empties just as it resets the hardware.
std::string state_folder() {
    const char *folder = secure_getenv("NEARSLICE_STATE");
    return folder && *folder ? folder : "/run/nearslice";
}

/// Returns the journals' paths, the newest first.
std::set<std::string, std::greater<>> journal_paths(bool kept_too) {
    std::set<std::string, std::greater<>> paths;
    std::error_code absent;
    for (const auto &entry : std::filesystem::directory_iterator(state_folder(), absent))
        if (entry.path().extension() == ".journal" ||
            (kept_too && entry.path().extension() == ".kept"))
            paths.insert(entry.path());
    return paths;
}

} // namespace

void Journal::start() {
    mkdir(state_folder().c_str(), 0755);
    const std::string path = concat(state_folder(), '/', read_ns(CLOCK_REALTIME), '-', getpid());
    _file =
        Descriptor(open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_APPEND | O_CLOEXEC, 0644));
    if (_file < 0 || flock(_file, LOCK_EX) != 0)
        throw Error("cannot start a journal in ", state_folder(), ": ", std::strerror(errno),
                    "; run as root");
    append(journal_heading);
    std::filesystem::rename(path, path + ".journal"); // locked before anyone looks at it
    _path = path + ".journal";
}

void Journal::append(const std::string &line) {
    if (write(_file, (line + '\n').data(), line.size() + 1) !=
        static_cast<ssize_t>(line.size() + 1))
        throw Error("cannot write a journal in ", state_folder(),
                    ", so the change is not made: make room there");
}

void Journal::add(const Undo &undo) {
    for (const Undo &step : _steps)
        if (step.action == undo.action && step.subject == undo.subject &&
            (undo.action != "thread" || step.value == undo.value))
            return;
    if (_path.empty())
        start();
    append(concat(undo.action, ' ', undo.backend, " =", undo.value, ' ', undo.subject));
    _steps.push_back(undo);
}

void Journal::keep() {
    if (!_path.empty())
        std::filesystem::rename(_path, std::filesystem::path(_path).replace_extension(".kept"));
    *this = {};
}

void Journal::discard() {
    unlink(_path.c_str());
    *this = {};
}

void Journal::read() {
    std::ifstream file(_path);
    std::string line;
    if (!std::getline(file, line) || line != journal_heading)
        throw Error("it is damaged, or of a newer nearslice");
    while (std::getline(file, line) && !file.eof()) { // the change of a torn line was never made
        Undo &step = _steps.emplace_back();
        std::istringstream words(line);
        std::getline(words >> step.action >> step.backend >> step.value >> std::ws, step.subject);
        step.value.erase(0, 1);
    }
}

bool Journal::is_held_elsewhere(const std::string &subject) const {
    for (const std::string &path : journal_paths(false)) {
        const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
        if (path == _path || file < 0 || flock(file, LOCK_EX | LOCK_NB) == 0)
            continue;
        Journal other;
        other._path = path;
        other.read();
        for (const Undo &step : other._steps)
            if (step.subject == subject)
                return true;
    }
    return false;
}

void Journal::for_each_abandoned(bool kept_too, const std::function<void(Journal &)> &take) {
    std::string failure;
    for (const std::string &path : journal_paths(kept_too))
        try {
            Journal journal;
            journal._path = path;
            journal._file = Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
            if (flock(journal._file, LOCK_EX | LOCK_NB) == 0 && access(path.c_str(), F_OK) == 0) {
                journal.read();
                take(journal);
            }
        } catch (const Error &error) {
            failure = concat("journal ", path, ": ", error.what(),
                             "; mend that, or undo it by hand and delete it");
        }
    if (!failure.empty())
        throw Error(failure);
}

} // namespace nearslice
