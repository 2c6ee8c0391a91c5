#include "slice/profile.hh"

#include "base/error.hh"
#include "base/output_file.hh"
#include "base/text.hh"
#include "base/text_file.hh"

#include <nlohmann/json.hpp>
#include <unistd.h>

namespace nearslice {
namespace {

constexpr const char *kind = "nearslice profile";

// JSON readers often keep only 53 bits of a number, so masks are hexadecimal strings.
Json hex_list(const std::vector<uint64_t> &values) {
    Json list = Json::array();
    for (const uint64_t value : values)
        list.push_back(format_hex(value));
    return list;
}

uint64_t from_hex(const nlohmann::json &text) {
    if (const std::optional<uint64_t> value = parse_hex(text.get<std::string>()))
        return *value;
    throw InputError(quote(text.get<std::string>()), " is not hexadecimal");
}

unsigned small_number(const nlohmann::json &value, unsigned limit) {
    if (!value.is_number_unsigned() || value.get<uint64_t>() > limit)
        throw InputError(quote(value.dump()), " is not a number up to ", limit);
    return value.get<unsigned>();
}

SliceFunction read_function(const nlohmann::json &json, unsigned slices) {
    SliceFunction function;
    function.name = json.at("name");
    function.slices = slices;
    function.address_bits = small_number(json.at("address_bits"), 63);
    function.origin = from_hex(json.at("origin"));
    for (const nlohmann::json &mask : json.at("masks"))
        function.masks.push_back(from_hex(mask));
    for (const nlohmann::json &mask : json.at("fixed_masks"))
        function.fixed_masks.push_back(from_hex(mask));
    for (const nlohmann::json &slice : json.at("sequence"))
        function.sequence.push_back(small_number(slice, SliceMap::max_slices));
    function.validate();
    return function;
}

Profile read_profile(const nlohmann::json &json) {
    Profile profile;
    profile.machine = json.at("machine");
    const std::string name = json.at("method");
    const auto *named = std::find(method_names.begin(), method_names.end(), name);
    if (named == method_names.end() || name == method_name(Method::assumed))
        throw InputError("its method is unknown");
    const Method method = profile.method = static_cast<Method>(named - method_names.begin());
    profile.slices = small_number(json.at("slices"), SliceMap::max_slices);
    if (method == Method::function || method == Method::counters)
        profile.function = read_function(json.at("function"), profile.slices);
    if (method == Method::period && (profile.slices < 2 || profile.slices & (profile.slices - 1)))
        throw InputError("its period is not a power of two");
    if (profile.machine.empty() && method != Method::function)
        throw InputError("it names no machine");
    for (const nlohmann::json &cpu : json.at("cpus")) {
        const unsigned number = small_number(cpu.at("cpu"), UINT16_MAX);
        cpu.at("latency_cycles").get_to(profile.read_cycles[number]);
        cpu.at("write_latency_cycles").get_to(profile.write_cycles[number]);
        if (profile.read_cycles[number].size() != profile.slices)
            throw InputError("CPU ", number, " does not have a latency for each slice");
    }
    return profile;
}

} // namespace

Profile Profile::of(const SliceMap &map, const std::string &machine) {
    return {machine, map.method(), map.slices(), map.origin().function, map.latencies(), {}};
}

Profile Profile::of(const SliceFunction &function) {
    return {"", Method::function, function.slices, function, {}, {}};
}

std::optional<SliceFunction> Profile::address_function() const {
    if (method != Method::period)
        return function;
    SliceFunction period{"period", slices, 63, {}, {}, 0, {}};
    for (uint64_t bit = line_bytes; bit < slices * line_bytes; bit *= 2)
        period.masks.push_back(bit);
    return period;
}

Profile load_profile(const std::string &name) {
    if (access(name.c_str(), F_OK) != 0)
        for (const SliceFunction &function : builtin_functions())
            if (function.name == lower_case(name))
                return Profile::of(function);
    return parse_profile(read_text(name, {"profile", 4 << 20}), name);
}

Profile parse_profile(const std::string &text, const std::string &name) {
    const char *remedy = "; make it again with `nearslice probe --out` or `nearslice probe import`";
    nlohmann::json json;
    try {
        json = parse_json(text, false);
    } catch (const InputError &error) {
        throw InputError("profile ", name, " is damaged: ", error.what(), remedy);
    }

    if (!json.is_object() || !json.contains("format") || !json["format"].is_number_unsigned())
        throw InputError("profile ", name, " is damaged, or is no profile", remedy);
    if (json["format"].get<uint64_t>() > Profile::format)
        throw InputError("profile ", name, " has the newer format ", json["format"].get<uint64_t>(),
                         ", and this nearslice reads ", Profile::format, ": upgrade nearslice");
    try {
        if (json.at("kind").get<std::string>() != kind)
            throw InputError("it is some other kind of file");
        return read_profile(json);
    } catch (const std::exception &error) {
        throw InputError("profile ", name, " is damaged: ", error.what(), remedy);
    }
}

std::string profile_text(const Profile &profile) {
    Json cpus = Json::array();
    for (const auto &[cpu, reads] : profile.read_cycles) {
        const auto writes = profile.write_cycles.find(cpu);
        cpus.push_back(
            {{"cpu", cpu},
             {"latency_cycles", reads},
             {"write_latency_cycles",
              writes == profile.write_cycles.end() ? Json::array() : Json(writes->second)}});
    }
    Json json = {{"format", Profile::format},  {"kind", kind},
                 {"machine", profile.machine}, {"method", method_name(profile.method)},
                 {"slices", profile.slices},   {"cpus", cpus}};
    if (const std::optional<SliceFunction> &function = profile.function)
        json.set("function", {{"name", function->name},
                              {"address_bits", function->address_bits},
                              {"masks", hex_list(function->masks)},
                              {"origin", format_hex(function->origin)},
                              {"fixed_masks", hex_list(function->fixed_masks)},
                              {"sequence", function->sequence}});
    return json.dump();
}

void save_profile(const Profile &profile, const std::string &path) {
    write_file(path, profile_text(profile) + '\n');
}

} // namespace nearslice
