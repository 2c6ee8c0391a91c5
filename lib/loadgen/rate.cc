#include "loadgen/rate.hh"

#include "base/error.hh"
#include "base/text.hh"

#include <charconv>
#include <cmath>

namespace nearslice {

Rate parse_rate(std::string_view text) {
    std::string word;
    for (const std::string_view piece : split(text, " \t_"))
        word += lower_case(piece);
    if (word == "max")
        return {};
    if (text.find("Bps") != std::string_view::npos)
        throw InputError("rate ", quote(text), " could be bytes or bits: give bits, like 10Gbps");

    double value = 0;
    const char *end = word.data() + word.size();
    const char *suffix = std::from_chars(word.data(), end, value).ptr;
    std::string_view unit(suffix, end - suffix);
    constexpr std::string_view multiples = "kmg";
    if (const size_t power = unit.empty() ? unit.npos : multiples.find(unit.front());
        power != unit.npos) {
        value *= std::pow(1000, power + 1);
        unit.remove_prefix(1);
    }

    if (std::isfinite(value) && value >= 0.001) {
        if (unit == "pps" || unit == "p/s")
            return {Rate::Unit::packets_per_second, value};
        if (unit == "bps" || unit == "bit/s" || unit == "bit")
            return {Rate::Unit::bits_per_second, value};
        if (unit == "x")
            return {Rate::Unit::times_capture, value};
    }
    throw InputError(quote(text), " is not a rate: give a positive number with its unit, like ",
                     "200kpps, 10Gbps or 2x, or max");
}

} // namespace nearslice
