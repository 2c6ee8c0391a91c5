// Checks values for the parameters of conf/parts/router-napt-lb-chain.click, which an agent would
// otherwise refuse only in its own log.
#include "base/error.hh"
#include "base/text.hh"
#include "chain/backend_set.hh"
#include "chain/flow_engine.hh"
#include "commands.hh"
#include "net/address.hh"

#include <algorithm>

namespace nearslice {
namespace {

void check_setting(const std::string &name, const std::string &value) {
    const std::vector<std::string> booleans = {"true", "false", "yes", "no", "1", "0"};
    if (name == "POLICY")
        parse_policy(value);
    if (name == "PUBLIC" && parse_address(value).value_or(0) == 0)
        throw InputError(quote(value), " is not a public address: write it like 203.0.113.1");
    if (name == "FLOWS" && parse_unsigned(value, FlowEngine::greatest_capacity).value_or(0) == 0)
        throw InputError(quote(value), " is out of range: give 1 to ",
                         FlowEngine::greatest_capacity);
    if ((name == "STEER" || name == "BYPASS") &&
        std::count(booleans.begin(), booleans.end(), value) == 0)
        throw InputError(quote(value), " is no choice: give true or false");
}

} // namespace

void check_settings_command(const std::vector<std::string> &settings) {
    std::vector<Backend> backends;
    for (const std::string &setting : settings) {
        const std::string name = setting.substr(0, setting.find('='));
        const std::string value = setting.substr(std::min(name.size() + 1, setting.size()));
        try {
            check_setting(name, value);
            if (name.rfind("BACKEND", 0) == 0) {
                backends.push_back(Backend::parse(value));
                BackendSet(Policy::round_robin, backends, 1);
            }
        } catch (const InputError &error) {
            throw InputError("cannot set ", name, ": ", error.what());
        }
    }
}

} // namespace nearslice
