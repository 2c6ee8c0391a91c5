#include "command.hh"

#include "base/clock.hh"

#include <algorithm>
#include <cmath>
#include <iostream>

namespace nearslice {

namespace {

constexpr int exit_failed = 1;
constexpr int exit_bad_input = 2;
constexpr int exit_interrupted = 130;

int fail(int status, const char *message) {
    std::cerr << "nearslice: " << message << '\n';
    return status;
}

} // namespace

uint64_t Arguments::size(std::string_view name) const {
    const std::optional<std::string> size = find(name);
    return size ? parse_bytes(*size) : 0;
}

std::optional<uint64_t> Arguments::nanoseconds(std::string_view name) const {
    const std::optional<double> seconds = find<double>(name);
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
