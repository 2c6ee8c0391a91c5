#include "loadgen/plan.hh"

#include "base/error.hh"
#include "base/text.hh"

#include <arpa/inet.h>
#include <cmath>

namespace nearslice {
namespace {

/// Removes `qualifier` from `word`, with any one mark that joins it on.
bool take_qualifier(std::string &word, std::string_view qualifier) {
    const size_t at = word.find(qualifier);
    if (at == word.npos)
        return false;
    word.erase(at, qualifier.size());
    if (const size_t mark = at ? at - 1 : 0; word.find_first_of(":-,@", mark) == mark)
        word.erase(mark, 1);
    return true;
}

} // namespace

Rate parse_rate(std::string_view text) {
    std::string word;
    for (const std::string_view piece : split(text, " \t_()"))
        word += lower_case(piece);
    if (word == "max")
        return {};
    if (text.find("Bps") != text.npos || text.find("B/s") != text.npos)
        throw InputError("rate ", quote(text), " could be bytes or bits: give bits, like 10Gbps");
    const bool poisson = take_qualifier(word, "poisson");
    const bool line = take_qualifier(word, "l1");
    const bool layered = line || take_qualifier(word, "l2");

    auto [value, suffix] = split_quantity(word);
    std::string_view unit = suffix;
    constexpr std::string_view multiples = "kmg";
    if (const size_t power = unit.empty() ? unit.npos : multiples.find(unit.front());
        power != unit.npos) {
        value *= std::pow(1000, power + 1);
        unit.remove_prefix(1);
    }

    const auto within_limits = [&, value = value](Rate rate, const char *plain_unit, double max) {
        constexpr double min = 0.001;
        if (value < min || value > max)
            throw InputError("rate ", quote(text), " is out of range: give from ", min, ' ',
                             plain_unit, " to ", format_rate(max, plain_unit), ", or max");
        return rate;
    };
    if (value > 0) {
        if ((unit == "pps" || unit == "p/s") && !layered)
            return within_limits({Rate::Unit::packets_per_second, value, poisson}, "pps", 1e11);
        if (unit == "bps" || unit == "bit/s" || unit == "bit" || unit == "b/s")
            return within_limits(
                {line ? Rate::Unit::line_bits_per_second : Rate::Unit::bits_per_second, value,
                 poisson},
                "bps", 1e14);
        if (unit == "x" && !layered && !poisson)
            return within_limits({Rate::Unit::times_capture, value}, "x", 1e9);
    }
    throw InputError(quote(text), " is not a rate: give a positive number with its unit, like ",
                     "200kpps, 10Gbps, 10Gbps-L1, 1Mpps-poisson or 2x, or max");
}

std::string format_rate(double value, const char *unit) {
    const char *multiple = "";
    for (const char *larger : {"k", "M", "G"})
        if (value >= 999.9995) {
            value /= 1000;
            multiple = larger;
        }
    return concat(value, ' ', multiple, unit);
}

Networks::Networks(std::string_view text) {
    for (const std::string_view word : split(text, ", \t\r\n")) {
        const size_t slash = word.find('/');
        const std::string address(word.substr(0, slash));
        Prefix prefix{{}, 0, address.find(':') == address.npos};
        const unsigned max_bits = prefix.is_ipv4 ? 32 : 128;
        const std::optional<uint32_t> bits =
            slash == word.npos ? max_bits : parse_unsigned(word.substr(slash + 1), max_bits);
        const int family = prefix.is_ipv4 ? AF_INET : AF_INET6;
        if (!bits || inet_pton(family, address.c_str(), prefix.address.data()) != 1)
            throw InputError(quote(word), " is not a prefix: give the inside networks like "
                                          "10.0.0.0/8 or 2001:db8::/32");
        prefix.bits = *bits;
        _prefixes.push_back(prefix);
    }
}

bool Networks::holds(const Ipv6Address &address, bool is_ipv4) const {
    return std::any_of(_prefixes.begin(), _prefixes.end(), [&](const Prefix &prefix) {
        const unsigned whole = prefix.bits / 8;
        const unsigned more = prefix.bits % 8;
        return prefix.is_ipv4 == is_ipv4 &&
               std::equal(address.begin(), address.begin() + whole, prefix.address.begin()) &&
               (more == 0 || (address[whole] ^ prefix.address[whole]) >> (8 - more) == 0);
    });
}

} // namespace nearslice
