// Routes files. What is read must print in a form that reads the same.
#include "router/routes.hh"

#include "fuzz.hh"

namespace nearslice {

static void fuzz_routes(std::string_view input) {
    for (const Route &route : read_routes(as_file(input), 4).routes) {
        require(route.length <= 32 && (route.output < 4 || route.output == Route::nowhere));
        try {
            const Route again = parse_route(format_route(route), 4).value();
            require(again.prefix == route.prefix && again.length == route.length &&
                    again.output == route.output);
        } catch (const InputError &) {
            require(false);
        }
    }
}

} // namespace nearslice

FUZZ_TARGET(fuzz_routes)
