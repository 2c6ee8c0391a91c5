#include "base/cpu.hh"
#include "base/error.hh"
#include "commands.hh"
#include "slice/machine.hh"
#include "summary/summary.hh"

#include <iostream>
#include <nlohmann/json.hpp>

namespace nearslice {
namespace {

/// Null if `attempt` works, and otherwise why it does not.
Json obstacle(const std::function<void()> &attempt) {
    try {
        attempt();
        return nullptr;
    } catch (const Error &error) {
        return error.what();
    }
}

} // namespace

void sources_command() {
    Machine &machine = Machine::real();
    const Pages page(page_bytes);
    std::cout << Json{{"guest", machine.is_guest()},
                      {"pagemap", obstacle([&] { machine.frames(page.region()); })},
                      {"counters", obstacle([&] { machine.open_counters(); })}}
              << '\n';
}

} // namespace nearslice
