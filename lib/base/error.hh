// Failures of set-up code. The packet path never throws: it counts.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace nearslice {

/// Streams the parts into one string.
template <typename... Parts>
std::string concat(const Parts &...parts) {
    std::ostringstream text;
    (text << ... << parts);
    return text.str();
}

/// The machine could not do what was asked. The message gives the cause and the remedy.
class Error : public std::runtime_error {
public:
    template <typename... Parts>
    explicit Error(std::string_view first, const Parts &...rest)
        : runtime_error(concat(first, rest...)) {}
};

/// The user's file or setting is at fault.
class InputError : public Error {
public:
    using Error::Error;
};

/// The work was asked to stop.
class Interrupted : public Error {
public:
    Interrupted() : Error("interrupted") {}
};

} // namespace nearslice
