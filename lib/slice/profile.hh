// Profiles: what is known of a machine's slices, as a file. docs/formats.md has the format.
#pragma once

#include "slice/slice_map.hh"

namespace nearslice {

struct Profile {
    static constexpr unsigned format = 1;

    std::string machine; ///< empty for a published function, which belongs to none
    Method method = Method::none;
    unsigned slices = 0;
    std::optional<SliceFunction> function;
    SliceMap::Latencies read_cycles; ///< for the record: orders are always measured again
    SliceMap::Latencies write_cycles;

    static Profile of(const SliceMap &map, const std::string &machine);
    static Profile of(const SliceFunction &function);

    /// Returns the slice as a function of the address, if it is one, as a period is.
    std::optional<SliceFunction> address_function() const;
};

/// `name` is a file, or else a built-in function. Throws InputError, naming it, if it is missing,
/// damaged or of a newer format.
Profile load_profile(const std::string &name);

/// These convert a profile to its file's one line, and back. `name` is for errors.
std::string profile_text(const Profile &profile);
Profile parse_profile(const std::string &text, const std::string &name);

/// Writes the whole file or none of it.
void save_profile(const Profile &profile, const std::string &path);

} // namespace nearslice
