// Routes in a table whose header names its columns, as a spreadsheet or a database exports them.
#pragma once

#include "router/routes.hh"

namespace nearslice {

/// All texts are in lower case.
class RouteColumns {
public:
    /// Reads a header. It gives nothing for a line that names no column of prefixes, and throws
    /// InputError for one that gives two columns the same job.
    static std::optional<RouteColumns> named_by(std::string_view line);

    /// Parses a row. An empty one gives nothing.
    std::optional<Route> parse(std::string_view line, unsigned outputs) const;

    /// Returns the names of the columns that mean nothing to a router, with commas between them.
    const std::string &unused() const { return _unused; }

private:
    enum Field { prefix, length, gateway, output, metric, fields };

    static std::optional<Field> field_named(std::string_view name);
    std::vector<std::string_view> cells_of(std::string_view line) const;

    char _separator = ' '; ///< a space stands for any run of blanks
    size_t _columns = 0;
    std::array<std::optional<size_t>, fields> _column_of{};
    std::string _unused;
};

} // namespace nearslice
