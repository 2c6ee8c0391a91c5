// Profiles, and published functions: one file, or two with a zero byte between them.
#include "fuzz.hh"
#include "slice/function.hh"
#include "slice/profile.hh"

namespace nearslice {

static void check_function(const SliceFunction &function) {
    for (uint64_t line = 0; line < 300; ++line)
        if (const uint64_t address = line * line * line * 0x1040; function.covers(address))
            require(function.slice_of(address) < function.slices);
}

static void fuzz_profiles(std::string_view input) {
    may_refuse([&] {
        const Profile profile = load_profile(as_file(input));
        if (const std::optional<SliceFunction> function = profile.address_function())
            check_function(*function);
        require(parse_profile(profile_text(profile), "copy").slices == profile.slices);
    });
    const size_t gap = input.find('\0');
    check_function(import_function(as_file(input.substr(0, gap)),
                                   gap < input.size() ? as_file<1>(input.substr(gap + 1)) : ""));
}

} // namespace nearslice

FUZZ_TARGET(fuzz_profiles)
