#include "command.hh"

#include "base/clock.hh"
#include "base/error.hh"
#include "base/text.hh"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <iostream>

namespace nearslice {

namespace {

constexpr int exit_failed = 1;
constexpr int exit_bad_input = 2;
constexpr int exit_interrupted = 130;

template <typename T>
T parse_value(std::string_view name, std::string_view text) {
    if constexpr (std::is_same_v<T, std::string>) {
        return std::string(text);
    } else if constexpr (std::is_same_v<T, bool>) {
        if (text == "true" || text == "false")
            return text == "true";
        throw InputError(name, " cannot be ", quote(text), ": give true or false");
    } else {
        T value{};
        const auto [stop, error] = std::from_chars(text.begin(), text.end(), value);
        if (error == std::errc() && stop == text.end())
            return value;
        throw InputError(name, " cannot be ", quote(text), ": give a number within its range");
    }
}

int fail(int status, const char *message) {
    std::cerr << "nearslice: " << message << '\n';
    return status;
}

} // namespace

template <typename T>
std::vector<T> Arguments::list(std::string_view name) const {
    std::vector<T> values;
    for (const std::string_view word : _words)
        if (word.substr(0, word.find('=')) == name)
            values.push_back(parse_value<T>(name, word.substr(name.size() + 1)));
    return values;
}

template <typename T>
std::optional<T> Arguments::find(std::string_view name) const {
    const std::vector<std::string> texts = list(name);
    return texts.empty() ? std::nullopt : std::optional(parse_value<T>(name, texts.back()));
}

template <typename T>
T Arguments::get(std::string_view name) const {
    if (const std::optional<T> value = find<T>(name))
        return *value;
    throw InputError("the argument ", name, "=VALUE is missing");
}

template std::vector<std::string> Arguments::list(std::string_view) const;
template std::vector<unsigned> Arguments::list(std::string_view) const;
template std::optional<std::string> Arguments::find(std::string_view) const;
template std::optional<unsigned> Arguments::find(std::string_view) const;
template std::optional<uint64_t> Arguments::find(std::string_view) const;
template std::optional<double> Arguments::find(std::string_view) const;
template std::string Arguments::get(std::string_view) const;
template bool Arguments::get(std::string_view) const;
template unsigned Arguments::get(std::string_view) const;
template uint64_t Arguments::get(std::string_view) const;
template double Arguments::get(std::string_view) const;

std::string Arguments::text(std::string_view name) const {
    return find(name).value_or("");
}

uint64_t Arguments::size(std::string_view name) const {
    const std::optional<std::string> size = find(name);
    return size ? parse_bytes(*size) : 0;
}

std::optional<uint64_t> Arguments::nanoseconds(std::string_view name) const {
    const std::optional<double> seconds = find<double>(name);
    if (seconds && !(*seconds >= 0 && *seconds * ns_per_second < 0x1p60))
        throw InputError(quote(text(name)), " is not a time: give seconds");
    return seconds ? std::optional<uint64_t>(std::llround(*seconds * ns_per_second)) : std::nullopt;
}

std::vector<unsigned> Arguments::two_cpus() const {
    std::vector<unsigned> cpus = list<unsigned>("cpus");
    if (cpus.size() != 2)
        throw InputError("this command runs on two CPUs: give cpus=N twice");
    return cpus;
}

int run_command(int argc, char **argv, std::initializer_list<Command> commands) try {
    const std::string_view name = argc > 1 ? argv[1] : "";
    const Command *command = std::find_if(commands.begin(), commands.end(),
                                          [&](const Command &one) { return one.name == name; });
    if (command == commands.end())
        throw InputError("unknown command ", quote(name), ": this program is for nearslice to run");
    const std::vector<std::string_view> words(argv + 2, argv + argc);
    for (const std::string_view word : words)
        if (word.find('=') == std::string_view::npos)
            throw InputError(quote(word), " is no argument: write NAME=VALUE");
    command->run(Arguments(words));
    return std::cout.flush() ? 0 : fail(exit_failed, "cannot write the output: make room for it");
} catch (const InputError &error) {
    return fail(exit_bad_input, error.what());
} catch (const Interrupted &error) {
    return fail(exit_interrupted, error.what());
} catch (const std::bad_alloc &) {
    return fail(exit_failed, "out of memory: use a shorter trace");
} catch (const std::exception &error) {
    return fail(exit_failed, error.what());
}

void warn(const std::string &sentence) {
    std::cerr << "nearslice: warning: " << sentence << '\n';
}

} // namespace nearslice
