#include "router/route_columns.hh"

#include "base/error.hh"
#include "base/text.hh"
#include "router/route_syntax.hh"

#include <algorithm>

namespace nearslice {
namespace {

std::string_view trimmed(std::string_view cell) {
    constexpr std::string_view padding = " \t\"'";
    cell.remove_prefix(std::min(cell.find_first_not_of(padding), cell.size()));
    return cell.substr(0, cell.find_last_not_of(padding) + 1);
}

} // namespace

std::optional<RouteColumns::Field> RouteColumns::field_named(std::string_view name) {
    constexpr std::array<std::string_view, fields> names = {
        " prefix network destination dest dst cidr subnet route net address ip ipaddress ipprefix ",
        " length len prefixlength prefixlen masklength masklen bits mask netmask subnetmask ",
        " gateway gw nexthop via ", " output port out outputport outport ", " metric cost "};
    std::string letters;
    std::copy_if(name.begin(), name.end(), std::back_inserter(letters),
                 [](char c) { return c != ' ' && c != '-' && c != '_'; });
    for (size_t field = 0; field < fields; ++field)
        if (names[field].find(concat(' ', letters, ' ')) != std::string_view::npos)
            return static_cast<Field>(field);
    return std::nullopt;
}

std::vector<std::string_view> RouteColumns::cells_of(std::string_view line) const {
    if (_separator == ' ')
        return split(without_comment(line), " \t\"");
    std::vector<std::string_view> cells;
    bool quoted = false;
    size_t start = 0;
    for (size_t at = 0; at <= line.size(); ++at) {
        if (at == line.size() || (line[at] == _separator && !quoted)) {
            cells.push_back(trimmed(line.substr(start, at - start)));
            start = at + 1;
        } else if (line[at] == '"') {
            quoted = !quoted;
        }
    }
    return cells;
}

std::optional<RouteColumns> RouteColumns::named_by(std::string_view line) {
    RouteColumns header;
    if (const size_t at = line.find_first_of(",;\t|"); at != std::string_view::npos)
        header._separator = line[at];
    std::string text(line);
    for (const std::string_view name : {"next hop", "prefix length"})
        if (const size_t at = text.find(name); at != std::string::npos)
            text[at + name.find(' ')] = '_';

    const std::vector<std::string_view> names = header.cells_of(text);
    header._columns = names.size();
    size_t known = 0;
    for (size_t column = 0; column < names.size(); ++column) {
        const std::string_view name = names[column];
        const std::optional<Field> field = field_named(name);
        known += field || name == "as" || name == "asn" || name == "origin";
        if (!field) {
            if (!name.empty())
                header._unused += concat(header._unused.empty() ? "" : ", ", quote(name));
        } else if (std::optional<size_t> &first = header._column_of[*field]; !first) {
            first = column;
        } else if (header._separator != ' ') {
            throw InputError("the columns ", quote(names[*first]), " and ", quote(name),
                             " could each be the one to use: rename or remove the other");
        }
    }
    // A title may well have a word like "route" among others. `route -n` has rows of its own kind.
    const bool is_title = header._separator == ' ' && known < names.size();
    return header._column_of[prefix] && !is_title ? std::optional(header) : std::nullopt;
}

std::optional<Route> RouteColumns::parse(std::string_view line, unsigned outputs) const {
    const std::vector<std::string_view> cells = cells_of(line);
    const auto is_blank = [](std::string_view cell) { return without_comment(cell).empty(); };
    if (without_comment(line.substr(std::min(line.find_first_not_of(_separator), line.size())))
            .empty() ||
        std::all_of(cells.begin(), cells.end(), is_blank))
        return std::nullopt;
    if (const auto extra = std::find_if_not(cells.begin() + std::min(_columns, cells.size()),
                                            cells.end(), is_blank);
        extra != cells.end())
        throw InputError(quote(*extra), " is in no column: name that column in the header");
    const auto cell = [&](Field field) {
        const size_t column = _column_of[field].value_or(SIZE_MAX);
        return column < cells.size() ? trimmed(without_comment(cells[column])) : "";
    };

    std::string_view suffix = cell(length);
    suffix.remove_prefix(suffix.substr(0, 1) == "/");
    const bool is_whole = suffix.empty() || cell(prefix) == "default" ||
                          cell(prefix).find('/') != std::string_view::npos;
    Route route =
        parse_prefix(is_whole ? std::string(cell(prefix)) : concat(cell(prefix), '/', suffix));
    if (!cell(gateway).empty())
        route.gateway = parse_gateway(cell(gateway));
    if (cell(prefix) == "default")
        follow_gateways_version(route);
    if (!cell(output).empty())
        route.output = parse_output(cell(output), outputs);
    if (!cell(metric).empty())
        route.metric = parse_metric(cell(metric));
    return route;
}

} // namespace nearslice
