// How to undo each change, on disk before the change is made. docs/formats.md has the format.
#pragma once

#include "base/descriptor.hh"

#include <functional>
#include <string>
#include <vector>

namespace nearslice {

struct Undo {
    std::string action;  ///< remove, masks, cpus, thread or ddio
    std::string backend; ///< resctrl, pqos or pci
    std::string value;   ///< one word
    std::string subject; ///< a class or a root port
};

/// Its owner holds a lock on it, so an unlocked journal is that of a process that has died.
class Journal {
public:
    /// Adds the step, unless one for the same thing is there: that has the older state.
    void add(const Undo &undo);

    const std::vector<Undo> &steps() const { return _steps; }

    /// Returns the file's path, which is empty until the journal has a step.
    const std::string &path() const { return _path; }

    /// Leaves the journal on disk, where only for_each_abandoned() with `kept_too` finds it.
    void keep();

    /// Deletes the journal, once all its steps are undone.
    void discard();

    /// Drops a forked child's copy of the lock, so that the journal is abandoned when its owner
    /// dies.
    void close_in_child() { _file = Descriptor(); }

    /// Returns whether a living process's journal, other than this, has a step for `subject`.
    bool is_held_elsewhere(const std::string &subject) const;

    /// Calls `take` with each journal that nobody holds, the newest first. If any is damaged or
    /// `take` throws, it throws Error once it has been through all.
    static void for_each_abandoned(bool kept_too, const std::function<void(Journal &)> &take);

private:
    void start();
    void append(const std::string &line);
    void read();

    std::string _path;
    Descriptor _file;
    std::vector<Undo> _steps;
};

} // namespace nearslice
