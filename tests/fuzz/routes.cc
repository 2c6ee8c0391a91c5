// Routes files. What is read must print in a form that reads the same.
#include "router/routes_file.hh"

#include "fuzz.hh"

namespace nearslice {

static void fuzz_routes(std::string_view input) {
    for (const Route &route : read_routes(as_file(input), 4).routes) {
        require(route.length <= route.prefix.max_length() &&
                route.prefix == route.prefix.masked(route.length) &&
                (route.output < 4 || route.output == Route::nowhere));
        try {
            const Route again = parse_route(format_route(route), 4).value();
            require(again.key() == route.key() && again.output == route.output &&
                    (again.gateway == route.gateway || route.output == Route::nowhere));
        } catch (const InputError &) {
            require(false);
        }
    }
}

} // namespace nearslice

FUZZ_TARGET(fuzz_routes)
