// Makes every change to CAT and DDIO. A change is checked, and the way to undo it is journalled,
// before it is made. So the machine can always be restored, by this process or after a crash by the
// next.
#pragma once

#include "partition/cat.hh"
#include "partition/journal.hh"
#include "partition/root_port.hh"

#include <iosfwd>
#include <set>

namespace nearslice {

struct PartitionerOptions {
    std::string backend = "resctrl";
    std::ostream *dry_run = nullptr; ///< where to print the changes, instead of making them
};

/// Undoes what dead processes left, and with `kept_too` what was kept. Returns the journals undone.
unsigned restore_partitions(std::ostream *dry_run, bool kept_too);

class Partitioner {
public:
    /// First undoes what dead processes left. Throws Error with the cause if there is no CAT.
    explicit Partitioner(const PartitionerOptions &options = {});

    /// Undoes all. If it cannot, it says so, and the next start tries again.
    ~Partitioner();

    const CatBackend &cat() const { return *_cat; }
    Journal &journal() { return _journal; }

    /// Throws InputError for a mask that the processor or another owner does not allow.
    void check(const WayMasks &masks, const std::string &name = "") const;
    WayMasks everywhere(WayMask mask) const;

    /// Throws InputError for a CPU that is absent or another owner's.
    void check_cpus(const std::vector<unsigned> &cpus, const std::string &name = "") const;

    /// Throws InputError if one of its threads is in another owner's class.
    void check_process(unsigned process) const;

    /// Makes a class ours to change, creating it if need be. Another owner's needs `take`.
    void claim(const std::string &name, bool take = false);

    /// Claims `count` classes that nobody uses, or none.
    std::vector<std::string> claim_new(unsigned count);

    // Of a claimed class.

    /// With CDP, `code` is by default the same as `data`.
    void set_masks(const std::string &name, const WayMasks &data, const WayMasks &code = {});
    void set_cpus(const std::string &name, const std::vector<unsigned> &cpus);

    /// Moves all its threads.
    void add_process(const std::string &name, unsigned process);

    void set_ddio(const RootPort &port, bool on);

    /// Undoes all, as the destructor does. Nothing else may be called afterwards.
    void undo_all() noexcept;

    /// Leaves the changes in place until `nearslice partition restore`.
    void keep() { _journal.keep(); }

private:
    void note(const Undo &undo);
    bool is_foreign(const CatClass &one) const {
        return one.name != default_class && !_claimed.count(one.name);
    }

    std::ostream *_dry_run;
    Journal _journal;
    std::unique_ptr<CatBackend> _cat;
    std::set<std::string> _claimed;
    std::set<std::string> _created; ///< removing these undoes all else
};

/// Returns the threads of a process, or none if it has ended.
std::vector<unsigned> threads_of_process(unsigned process);

} // namespace nearslice
