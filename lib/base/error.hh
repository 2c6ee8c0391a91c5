// Failures of set-up code. The packet path never throws: it counts.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

namespace nearslice {

/// One argument of concat(). It lets a single function format them all, so that the many messages
/// of set-up code cost little to compile.
struct TextPart {
    TextPart(std::string_view value) : kind(text), characters(value) {}
    TextPart(const std::string &value) : kind(text), characters(value) {}
    TextPart(const char *value) : kind(text), characters(value) {}
    TextPart(char value) : kind(character), integer(value) {}
    TextPart(double value) : kind(floating), real(value) {}
    template <typename Integer, typename = std::enable_if_t<std::is_integral_v<Integer>>>
    TextPart(Integer value)
        : kind(std::is_signed_v<Integer> ? signed_integer : unsigned_integer), integer(value) {}

    enum { text, character, floating, signed_integer, unsigned_integer } kind;
    union {
        std::string_view characters;
        uint64_t integer;
        double real;
    };
};

std::string concat_parts(std::initializer_list<TextPart> parts);

/// Joins texts and numbers into one string. A floating-point number gets six significant digits.
template <typename... Parts>
std::string concat(const Parts &...parts) {
    return concat_parts({parts...});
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
