// `probe import` and `probe slice-of`.
#include "base/error.hh"
#include "base/output_file.hh"
#include "base/text.hh"
#include "base/text_file.hh"
#include "commands.hh"
#include "slice/function_import.hh"
#include "slice/profile.hh"

#include <iostream>

namespace nearslice {

void probe_import_command(const std::string &path, const std::string &sequence,
                          const std::string &out) {
    refuse_to_overwrite(out, {path, sequence});
    const SliceFunction function = import_function(path, sequence);
    save_profile(Profile::of(function), out);
    std::cerr << "Wrote " << out << ": " << function.slices << " slices, for addresses below 2^"
              << function.address_bits << '\n';
}

void slice_of_command(const std::string &profile) {
    const std::optional<SliceFunction> function = load_profile(profile).address_function();
    if (!function)
        throw InputError(
            "profile ", profile, " holds no function of the address: give one from ",
            "`probe import`, or from a machine whose slices have a period or a function");
    constexpr TextKind addresses = {"list of addresses", 64 << 20, 1 << 20};
    for_each_line("/dev/stdin", addresses, [&](std::string_view line) {
        for (const std::string_view word : split(line.substr(0, line.find('#')), " \t,")) {
            const std::optional<uint64_t> address = parse_hex(word);
            if (!address)
                throw InputError(quote(word), " is not an address: write it like 0x1f40");
            if (!function->covers(*address))
                throw InputError(format_hex(*address), " is out of the range of profile ", profile,
                                 ", which is known ",
                                 function->fixed_masks.empty() ? "" : "for some addresses ",
                                 "below 2^", function->address_bits);
            std::cout << function->slice_of(*address) << '\n';
        }
    });
}

} // namespace nearslice
