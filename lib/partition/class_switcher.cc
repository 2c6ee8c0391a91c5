#include "partition/class_switcher.hh"

#include "base/error.hh"
#include "base/text.hh"

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstring>
#include <fcntl.h>

namespace nearslice {
namespace {

/// What a signal handler needs. It is a list that only grows, so the handler may read it at any
/// time.
struct SignalCleanup {
    std::string folder;
    std::string journal;
    pid_t owner;
    const SignalCleanup *earlier;
};
std::atomic<const SignalCleanup *> signal_cleanup{nullptr};
std::atomic<uint64_t> switchers_made{0};

void remove_classes_and_end(int number) {
    const SignalCleanup *const latest = signal_cleanup;
    bool whole = latest && latest->owner == getpid();
    for (const SignalCleanup *one = latest; whole && one; one = one->earlier)
        whole = rmdir(one->folder.c_str()) == 0 || errno == ENOENT;
    if (whole)
        unlink(latest->journal.c_str());
    std::signal(number, SIG_DFL);
    std::raise(number);
}

Descriptor open_tasks(const std::string &name) {
    Descriptor tasks(open((resctrl_folder(name) + "/tasks").c_str(), O_WRONLY | O_CLOEXEC));
    if (tasks < 0)
        throw Error("cannot move threads to class ", name, ": ", std::strerror(errno),
                    "; run as root");
    return tasks;
}

} // namespace

PartitionPlan::PartitionPlan(std::string_view text) {
    for (const std::string_view entry : split(text, ",")) {
        const size_t equals = entry.find('=');
        const int index = static_cast<int>(_masks.size());
        _masks.push_back(parse_ways(entry.substr(equals + 1)));
        if (equals == std::string_view::npos) {
            _in_turn.push_back(index);
            continue;
        }
        const std::vector<std::string_view> words = split(entry.substr(0, equals), " \t");
        const unsigned id = words.size() == 1 ? parse_unsigned(words[0], INT32_MAX).value_or(0) : 0;
        if (id == 0 || !_by_id.emplace(id, index).second)
            throw InputError(quote(entry),
                             " has no new id from 1 up: give partitions like 1=0x600,2=0x00f");
    }
    if (_masks.empty())
        throw InputError("there are no partitions: give them like 0x00f,0x0f0");
}

int PartitionPlan::index_of(unsigned id) const {
    if (const auto own = _by_id.find(id); own != _by_id.end())
        return own->second;
    return _in_turn.empty() ? -1 : _in_turn[(id - 1) % _in_turn.size()];
}

ClassSwitcher::ClassSwitcher() : _serial(++switchers_made), _masks{0} {
    _tasks.reserve(std::min(capabilities().classes, 1024U));
    _tasks.push_back(open_tasks(default_class));
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
        struct sigaction action {};
        if (sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_DFL)
            std::signal(number, remove_classes_and_end);
    }
}

unsigned ClassSwitcher::class_for(WayMask mask) {
    if (const auto known = std::find(_masks.begin() + 1, _masks.end(), mask); known != _masks.end())
        return known - _masks.begin();
    _partitioner.check(_partitioner.everywhere(mask));
    const std::string name = _partitioner.claim_new(1)[0];
    signal_cleanup = new SignalCleanup{resctrl_folder(name), _partitioner.journal().path(),
                                       getpid(), signal_cleanup};
    _partitioner.set_masks(name, _partitioner.everywhere(mask));
    _tasks.push_back(open_tasks(name));
    _masks.push_back(mask);
    return _masks.size() - 1;
}

bool ClassSwitcher::switch_to(unsigned number) const {
    const bool moved = move(0, number); // which resctrl takes for the writer
    if (moved)
        _entered = {_serial, number};
    return moved;
}

bool ClassSwitcher::move(unsigned thread, unsigned number) const {
    std::array<char, 12> text{};
    char *end = std::to_chars(text.begin(), text.end() - 1, thread).ptr;
    *end++ = '\n';
    _switches.fetch_add(1, std::memory_order_relaxed);
    return write(_tasks[number], text.data(), end - text.data()) > 0;
}

} // namespace nearslice
