#include "chain/routes.hh"
#include "commands.hh"

#include <iostream>

namespace nearslice {

void routes_command(const std::string &path) {
    constexpr unsigned any_output = UINT16_MAX + 1;
    for (const Route &route : routes_or_default(path, any_output))
        std::cout << format_route(route) << '\n';
}

} // namespace nearslice
