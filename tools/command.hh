// What the native programs share: how they are called, and how they report to the user.
//
// The nearslice command starts one as `PROGRAM COMMAND NAME=VALUE...`. It has already parsed the
// user's options, filled in their defaults and checked their ranges.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nearslice {

/// A command's arguments. A value may be read as a std::string, bool, unsigned, uint64_t or double,
/// and reading throws InputError if it is not one.
class Arguments {
public:
    explicit Arguments(std::vector<std::string_view> words) : _words(std::move(words)) {}

    /// Returns all the values of a name that may be repeated.
    template <typename T = std::string>
    std::vector<T> list(std::string_view name) const;
    /// Returns the value of a name that may be absent.
    template <typename T = std::string>
    std::optional<T> find(std::string_view name) const;
    /// Returns the value of a name that must be present.
    template <typename T = std::string>
    T get(std::string_view name) const;

    /// Returns an optional text, such as a path, or an empty one.
    std::string text(std::string_view name) const;
    /// Returns an optional size, such as 20G, in bytes, or 0.
    uint64_t size(std::string_view name) const;
    /// Returns an optional number of seconds in nanoseconds.
    std::optional<uint64_t> nanoseconds(std::string_view name) const;
    /// Returns the CPUs of a command that runs on exactly two.
    std::vector<unsigned> two_cpus() const;

private:
    std::vector<std::string_view> _words;
};

struct Command {
    std::string_view name;
    void (*run)(const Arguments &);
};

/// Runs the command that `argv` names, reports any error, and returns the exit status.
int run_command(int argc, char **argv, std::initializer_list<Command> commands);

/// Prints a warning on standard error.
void warn(const std::string &sentence);

} // namespace nearslice
