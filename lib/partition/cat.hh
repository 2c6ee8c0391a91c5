// Intel's Cache Allocation Technology (CAT), behind one interface. It is written from the kernel's
// and Intel's documents, and has been tested only against a fake resctrl.
#pragma once

#include "base/descriptor.hh"

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace nearslice {

using WayMask = uint64_t;
using WayMasks = std::map<unsigned, WayMask>; ///< by cache id

constexpr WayMask way_run(unsigned first, unsigned count) {
    return ((WayMask{1} << count) - 1) << first;
}

/// Reads a mask in hexadecimal, with or without 0x. Throws InputError.
WayMask parse_ways(std::string_view text);

struct CatCapabilities {
    unsigned ways = 0;
    unsigned min_ways = 1;
    bool sparse = false;  ///< whether a mask may have holes
    WayMask ddio = 0;     ///< the ways that devices may fill
    unsigned classes = 0; ///< with the default one
    bool cdp = false;
    std::vector<unsigned> cache_ids{};

    WayMask all() const { return way_run(0, ways); }

    /// Throws InputError with the rule that `mask` breaks.
    void check(WayMask mask) const;

    /// Draws a mask with a character for each way, the highest first.
    std::string picture(WayMask mask, char set = '#') const;
};

inline constexpr const char *default_class = "default";

struct CatClass {
    std::string name;
    WayMasks data{};
    WayMasks code{}; ///< empty without CDP
    std::vector<unsigned> cpus{};
    bool exclusive = false;
    bool vacant = false; ///< made by libpqos, and used by nobody
};

/// Changes throw Error with the system's reason. Partitioner checks and journals them first.
class CatBackend {
public:
    virtual ~CatBackend() = default;

    virtual const char *backend() const = 0;
    virtual const CatCapabilities &capabilities() const = 0;

    /// Returns all classes, the default one first.
    virtual std::vector<CatClass> classes() const = 0;
    virtual std::vector<unsigned> threads_of(const std::string &name) const = 0;

    virtual void create(const std::string &name) = 0;
    virtual void remove(const std::string &name) = 0;

    /// Cache ids that are left out keep their masks.
    virtual void set_masks(const std::string &name, const WayMasks &data, const WayMasks &code) = 0;

    /// Gives a class these CPUs. Those that it loses go to the default class.
    virtual void set_cpus(const std::string &name, const std::vector<unsigned> &cpus) = 0;

    /// Moves a thread to a class. Returns false if the thread has ended.
    virtual bool add_thread(const std::string &name, unsigned thread) = 0;

    /// Keeps other owners that lock from changing anything meanwhile.
    virtual Descriptor lock() const { return Descriptor(); }

    std::optional<CatClass> find(const std::string &name) const;
};

/// Returns where a class is in resctrl.
std::string resctrl_folder(const std::string &name = default_class);

/// These throw Error with the cause if there is no CAT.
std::unique_ptr<CatBackend> open_resctrl();
std::unique_ptr<CatBackend> open_pqos();

/// These format and read masks like `0=7ff;1=f`.
std::string format_masks(const WayMasks &masks);
WayMasks parse_masks(std::string_view text);

} // namespace nearslice
