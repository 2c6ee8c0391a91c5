#include "router/routes_file.hh"

#include "base/error.hh"
#include "base/text.hh"
#include "base/text_file.hh"
#include "router/route_columns.hh"

#include <algorithm>
#include <numeric>
#include <utility>

namespace nearslice {
namespace {

constexpr size_t max_routes = 8'000'000;
constexpr TextKind routes_kind = {"routes file", 256 << 20, 1 << 20, max_routes};

/// Returns whether a line that is no route may be a title or a header. One that has an address, or
/// starts like one, is a route with a fault.
bool is_prose(std::string_view line) {
    const std::vector<std::string_view> words = split(line, " \t,;|\"'");
    const auto is_address = [](std::string_view word) {
        return IpAddress::parse(word.substr(0, word.find('/'))).has_value();
    };
    return words.empty() || (std::none_of(words.begin(), words.end(), is_address) &&
                             !(isdigit(static_cast<unsigned char>(words[0][0])) &&
                               words[0].find_first_of(".:") != std::string_view::npos));
}

/// Returns how much of a line its first route takes. In Click's lists, a comma ends a route, and
/// elsewhere a field, so it is the start of another prefix that tells.
size_t first_route_bytes(std::string_view line) {
    const size_t start = line.find_first_not_of(" \t,;\"");
    for (size_t at = line.find_first_of(",;", start); at != std::string_view::npos;) {
        const size_t word_at = line.find_first_not_of(" \t,;\"", at);
        if (word_at == std::string_view::npos)
            break;
        const size_t end = line.find_first_of(" \t,;\"", word_at);
        const std::string_view word = line.substr(word_at, end - word_at);
        if (word.find('/') != std::string_view::npos || word == "default" || word == "blackhole")
            return at;
        at = line.find_first_of(",;", end);
    }
    return line.size();
}

/// Returns the list within a Click declaration like `rt :: RadixIPLookup(...);`, of which the line
/// may have either end. Any other line comes back as it is.
std::string_view without_declaration(std::string_view line) {
    constexpr std::string_view opening = "lookup(";
    if (const size_t at = line.find(opening); at != std::string_view::npos)
        line.remove_prefix(at + opening.size());
    const size_t last = line.find_last_not_of(" \t;");
    return last != std::string_view::npos && line[last] == ')' ? line.substr(0, last) : line;
}

/// Of the routes for one prefix, keeps the last of those with the lowest metric, in the place of
/// the first.
void remove_replaced(std::vector<Route> &routes) {
    std::vector<uint32_t> order(routes.size());
    std::iota(order.begin(), order.end(), 0);
    const auto before = [&](uint32_t a, uint32_t b) { return routes[a].key() < routes[b].key(); };
    if (!std::is_sorted(order.begin(), order.end(), before))
        std::stable_sort(order.begin(), order.end(), before);
    std::vector<bool> replaced(routes.size());
    for (size_t first = 0, at = 1; at < order.size(); ++at) {
        Route &kept = routes[order[first]];
        const Route &later = routes[order[at]];
        if (later.key() != kept.key()) {
            first = at;
            continue;
        }
        kept = later.metric <= kept.metric ? later : kept;
        replaced[order[at]] = true;
    }
    size_t count = 0;
    for (size_t at = 0; at < routes.size(); ++at)
        if (!replaced[at])
            routes[count++] = routes[at];
    routes.resize(count);
}

class RoutesReader {
public:
    RoutesReader(std::string path, unsigned outputs) : _path(std::move(path)), _outputs(outputs) {}

    RoutesFile read() && {
        for_each_line(_path, routes_kind, [&](std::string_view line) { take(lower_case(line)); });
        settle_lone_numbers();
        if (_routes.empty() && !_title_fault.empty() && !_columns)
            throw InputError(_title_fault);
        if (_left_out)
            warn(concat(_left_out, " route", _left_out > 1 ? "s" : "",
                        " of other tables than main, or for one type of service or source, which ",
                        _left_out > 1 ? "are" : "is", " left out"));
        if (_columns && !_columns->unused().empty())
            warn("columns that are not used: " + _columns->unused());
        if (_routes.empty())
            throw InputError(_left_out ? _warning + ", and no other"
                                       : "routes file " + _path + " has no routes",
                             ": add lines like 192.0.2.0/24");
        remove_replaced(_routes);
        return {std::move(_routes), _warning};
    }

private:
    bool has_begun() const { return _routes.size() + _left_out > 0; }

    void warn(const std::string &finding) {
        _warning += _warning.empty() ? concat("routes file ", _path, " has ") : ", and ";
        _warning += finding;
    }

    /// Words a fault as for_each_line() would, to be thrown later or never.
    std::string at_this_line(const InputError &fault) const {
        return concat(_path, ", line ", _line, ": ", fault.what());
    }

    void take(const std::string &line) {
        ++_line;
        try {
            if (!_columns)
                take_list(without_declaration(without_comment(line)));
            else if (const std::optional<Route> route = _columns->parse(line, _outputs))
                _routes.push_back(*route);
        } catch (const InputError &fault) {
            // The output of `route -n` for IPv6 may follow that for IPv4, with its own two lines.
            const bool is_kernel_heading = line.find("kernel ipv6 routing table") == 0 ||
                                           (line.find("destination  ") == 0 && is_prose(line));
            if (!is_kernel_heading)
                take_heading(line, fault);
        }
    }

    /// Takes a line above the first route as a header or a title, or else throws its `fault`.
    void take_heading(const std::string &line, const InputError &fault) {
        constexpr unsigned max_headings = 20;
        if (has_begun() || !is_prose(line) || ++_headings > max_headings)
            throw fault;
        if (_title_fault.empty())
            _title_fault = at_this_line(fault);
        _columns = RouteColumns::named_by(line);
    }

    void take_list(std::string_view line) {
        constexpr std::string_view next_hop = "nexthop";
        const size_t start = std::min(line.find_first_not_of(" \t"), line.size());
        if (line.substr(start, next_hop.size()) == next_hop && has_begun())
            return take_path(line.substr(start + next_hop.size()));
        while (!line.empty()) {
            const std::string_view first = line.substr(0, first_route_bytes(line));
            line.remove_prefix(first.size());
            if (const std::optional<RouteText> text = parse_route_text(first, _outputs))
                take_route(*text);
        }
    }

    /// Gives a multipath route of `ip route` its first path.
    void take_path(std::string_view path) {
        if (!std::exchange(_takes_path, false))
            return;
        const std::string as_route = concat("default", path);
        const Route first = parse_route_text(as_route, _outputs).value_or(RouteText{}).route;
        Route &route = _routes.back();
        route.gateway = first.gateway;
        if (route.length == 0 && first.prefix.is_ipv6())
            route.prefix = first.prefix;
    }

    void take_route(const RouteText &text) {
        if (!(_takes_path = text.in_main_table)) {
            ++_left_out;
            return;
        }
        if (_routes.size() == max_routes)
            throw InputError("there are over ", max_routes,
                             " routes, which is the limit: give fewer");
        Route route = text.route;
        if (const std::string_view number = text.lone_number; !number.empty()) {
            _as_numbers += looks_like_as_number(number, _outputs);
            _with_lone_number.push_back(_routes.size());
            try {
                route.output = _output_fault.empty() ? parse_output(number, _outputs) : 0;
            } catch (const InputError &fault) {
                _output_fault = at_this_line(fault);
            }
        }
        _routes.push_back(route);
    }

    /// The numbers after the prefixes are AS numbers if most are too high for outputs.
    void settle_lone_numbers() {
        if (2 * _as_numbers > _with_lone_number.size()) {
            for (const uint32_t at : _with_lone_number)
                _routes[at].output = 0;
            warn("AS numbers after its prefixes, which are not used");
        } else if (!_output_fault.empty()) {
            throw InputError(_output_fault);
        }
    }

    std::string _path;
    unsigned _outputs;
    size_t _line = 0;
    std::vector<Route> _routes;
    std::string _warning;
    size_t _left_out = 0;
    bool _takes_path = false; ///< whether a `nexthop` line would be the first of the last route's

    std::optional<RouteColumns> _columns;
    unsigned _headings = 0;
    std::string _title_fault; ///< why the first heading is no route

    std::vector<uint32_t> _with_lone_number; ///< places in `_routes`
    size_t _as_numbers = 0;
    std::string _output_fault; ///< the first, if those numbers are outputs
};

} // namespace

RoutesFile read_routes(const std::string &path, unsigned outputs) {
    return RoutesReader(path, outputs).read();
}

} // namespace nearslice
