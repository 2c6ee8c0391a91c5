// What every element needs to wrap an engine.
#pragma once

#include <click/config.h>

#include "base/error.hh"

#include <click/confparse.hh>
#include <click/element.hh>
#include <click/error.hh>
#include <vector>

namespace nearslice {

inline std::string from_click(const String &text) {
    return {text.data(), static_cast<size_t>(text.length())};
}

inline String to_click(const std::string &text) {
    return {text.data(), static_cast<int>(text.size())};
}

/// Whether an argument may be a name from AddressInfo, and is no number.
inline bool is_name(const String &text) {
    return text && !isdigit(static_cast<unsigned char>(text[0]));
}

/// The numbers with spaces between them.
template <typename Number>
std::string join(const std::vector<Number> &numbers) {
    std::string text;
    for (const Number number : numbers)
        text += concat(text.empty() ? "" : " ", number);
    return text;
}

/// Runs set-up code, and reports what it throws as Click reports errors.
template <typename Work>
int report_errors(ErrorHandler *errh, Work work) {
    try {
        work();
        return 0;
    } catch (const std::bad_alloc &) {
        return errh->error("out of memory: use smaller tables or a shorter trace");
    } catch (const std::exception &error) {
        return errh->error("%s", error.what());
    }
}

template <typename E>
struct Handlers {
    E *element;

    /// Adds a read handler that returns the text of `get(element)`.
    void read(const char *name, std::string (*get)(E &)) const {
        element->add_read_handler(
            name,
            [](Element *self, void *thunk) {
                const auto reader = reinterpret_cast<std::string (*)(E &)>(thunk);
                return to_click(reader(*static_cast<E *>(self)));
            },
            reinterpret_cast<void *>(get));
    }

    /// Adds a read handler that takes a parameter, and reports what `get` throws.
    void query(const char *name, std::string (*get)(E &, const String &)) const {
        element->set_handler(
            name, Handler::f_read | Handler::f_read_param,
            [](int, String &text, Element *self, const Handler *handler, ErrorHandler *errh) {
                const auto reader = reinterpret_cast<decltype(get)>(handler->read_user_data());
                return report_errors(
                    errh, [&] { text = to_click(reader(*static_cast<E *>(self), text)); });
            },
            reinterpret_cast<void *>(get));
    }

    /// Adds a write handler that calls `set` with its text, and reports what that throws.
    void write(const char *name, void (*set)(E &, const String &)) const {
        element->add_write_handler(
            name,
            [](const String &text, Element *self, void *thunk, ErrorHandler *errh) {
                const auto writer = reinterpret_cast<decltype(set)>(thunk);
                return report_errors(errh,
                                     [&] { writer(*static_cast<E *>(self), cp_uncomment(text)); });
            },
            reinterpret_cast<void *>(set));
    }

    /// Adds a write handler that takes no argument.
    void button(const char *name, void (*press)(E &)) const {
        element->add_write_handler(
            name,
            [](const String &, Element *self, void *thunk, ErrorHandler *) {
                reinterpret_cast<void (*)(E &)>(thunk)(*static_cast<E *>(self));
                return 0;
            },
            reinterpret_cast<void *>(press), Handler::f_button);
    }
};

} // namespace nearslice
