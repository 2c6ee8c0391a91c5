// What the native programs share: how they are called, and how they report to the user.
//
// The nearslice command starts one as `PROGRAM COMMAND NAME=VALUE...`. It has already parsed the
// user's options, filled in their defaults and checked their ranges.
#pragma once

#include "base/error.hh"
#include "base/text.hh"

#include <charconv>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace nearslice {

/// A command's arguments. A value may be read as a std::string, a bool or a number.
class Arguments {
public:
    explicit Arguments(std::vector<std::string_view> words) : _words(std::move(words)) {}

    /// Returns all the values of a name that may be repeated.
    template <typename T = std::string>
    std::vector<T> list(std::string_view name) const {
        std::vector<T> values;
        for (const std::string_view word : _words)
            if (word.substr(0, word.find('=')) == name)
                values.push_back(parse<T>(name, word.substr(name.size() + 1)));
        return values;
    }

    /// Returns the value of a name that may be absent.
    template <typename T = std::string>
    std::optional<T> find(std::string_view name) const {
        const std::vector<std::string> texts = list(name);
        return texts.empty() ? std::nullopt : std::optional(parse<T>(name, texts.back()));
    }

    /// Returns the value of a name that must be present.
    template <typename T = std::string>
    T get(std::string_view name) const {
        if (const std::optional<T> value = find<T>(name))
            return *value;
        throw InputError("the argument ", name, "=VALUE is missing");
    }

    /// Returns an optional text, such as a path, or an empty one.
    std::string text(std::string_view name) const { return find(name).value_or(""); }
    /// Returns an optional size, such as 20G, in bytes, or 0.
    uint64_t size(std::string_view name) const;
    /// Returns an optional number of seconds in nanoseconds.
    std::optional<uint64_t> nanoseconds(std::string_view name) const;
    /// Returns the CPUs of a command that runs on exactly two.
    std::vector<unsigned> two_cpus() const;

private:
    template <typename T>
    static T parse(std::string_view name, std::string_view text) {
        if constexpr (std::is_same_v<T, std::string>) {
            return std::string(text);
        } else if constexpr (std::is_same_v<T, bool>) {
            return text == "true";
        } else {
            T value{};
            const auto [stop, error] = std::from_chars(text.begin(), text.end(), value);
            if (error == std::errc() && stop == text.end())
                return value;
            throw InputError(name, " cannot be ", quote(text), ": give a number within its range");
        }
    }

    std::vector<std::string_view> _words;
};

struct Command {
    std::string_view name;
    void (*run)(const Arguments &);
};

/// Runs the command that `argv` names, reports any error, and returns the exit status.
int run_command(int argc, char **argv, std::initializer_list<Command> commands);

void warn(const std::string &sentence);

} // namespace nearslice
