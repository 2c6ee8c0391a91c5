// A4's file, and the values that options and keywords take.
#include "a4/config.hh"
#include "base/text.hh"
#include "fuzz.hh"
#include "loadgen/plan.hh"
#include "slice/placement.hh"

namespace nearslice {

static void fuzz_settings(std::string_view input) {
    may_refuse([&] { require(parse_rate(std::string(input)).value >= 0); });
    may_refuse([&] { parse_bytes(input); });

    may_refuse([&] {
        const std::vector<unsigned> cpus = parse_cpu_list(input);
        require(parse_cpu_list(format_cpu_list(cpus)) == cpus);
    });
    may_refuse([&] {
        const std::string name = Placement::parse(input).name();
        require(Placement::parse(name).name() == name);
    });
    A4Config::load(as_file(input));
}

} // namespace nearslice

FUZZ_TARGET(fuzz_settings)
