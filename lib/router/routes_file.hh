// A whole file of routes. docs/routes.md has its forms.
#pragma once

#include "router/route_syntax.hh"

namespace nearslice {

struct RoutesFile {
    std::vector<Route> routes; ///< one for each prefix, in the order of their first lines
    std::string warning;       ///< a sentence on what was left out, if anything was
};

/// Reads a plain or compressed file, whose outputs must be below `outputs`. A bad line is named by
/// number.
RoutesFile read_routes(const std::string &path, unsigned outputs);

/// Reads the routes of `path`, or generates `count` of them if it is empty.
inline RoutesFile read_or_generate_routes(const std::string &path, unsigned count,
                                          unsigned outputs) {
    return path.empty() ? RoutesFile{generate_routes(count), ""} : read_routes(path, outputs);
}

} // namespace nearslice
