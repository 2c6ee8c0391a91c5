// What every element needs to wrap an engine.
#pragma once

#include <click/config.h>

#include "base/error.hh"
#include "base/json.hh"
#include "base/text.hh"

#include <click/args.hh>
#include <click/confparse.hh>
#include <click/element.hh>
#include <click/error.hh>
#include <click/router.hh>
#include <vector>

namespace nearslice {

inline std::string from_click(const String &text) {
    return {text.data(), static_cast<size_t>(text.length())};
}

inline String to_click(const std::string &text) {
    return {text.data(), static_cast<int>(text.size())};
}

/// Reads what was written to a handler as a Boolean. Throws InputError if it is none.
inline bool boolean_in(const String &text) {
    bool value = false;
    if (!BoolArg::parse(text, value))
        throw InputError(quote(from_click(text)), " is no choice: give true or false");
    return value;
}

/// Returns whether an argument starts with a keyword, as opposed to an IPv6 address in capitals.
inline bool has_keyword(const String &argument) {
    const std::string text = from_click(argument);
    const size_t end = text.find_first_of(": \t\r\n");
    return isupper(static_cast<unsigned char>(text[0])) &&
           (end == std::string::npos || text[end] != ':');
}

/// Lets the leading arguments leave out a `keyword` that may be repeated.
inline void name_positional(Vector<String> &conf, const char *keyword) {
    for (int i = 0; i < conf.size() && conf[i] && !has_keyword(conf[i]); ++i)
        conf[i] = String(keyword) + " " + conf[i];
}

/// Returns the address that AddressInfo gives a name. Any other word comes back as it is.
inline String resolve_address(const String &word, const Element *context) {
    IPAddress named;
    const bool is_name = word && !isdigit(static_cast<unsigned char>(word[0]));
    return is_name && IPAddressArg().parse(word, named, context) ? named.unparse() : word;
}

template <typename E>
std::vector<E *> elements_of_class(Router *router) {
    std::vector<E *> found;
    for (Element *element : router->elements())
        if (E *one = dynamic_cast<E *>(element))
            found.push_back(one);
    return found;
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

/// Adds handlers that report what their functions throw.
template <typename E>
struct Handlers {
    E *element;

    /// Adds a read handler. `get(element)` returns a text, a number, a bool or Json.
    template <typename Get>
    void read(const char *name, Get get) const {
        add(name, Handler::f_read, +get);
    }
    /// Adds a read handler that takes a parameter.
    void query(const char *name, std::string (*get)(E &, const String &)) const {
        add(name, Handler::f_read | Handler::f_read_param, get);
    }
    /// Adds a write handler, which may have the name of a read handler.
    void write(const char *name, void (*set)(E &, const String &)) const {
        add(name, Handler::f_write, set);
    }

    /// Adds a write handler that takes no argument.
    void button(const char *name, void (*press)(E &)) const {
        add(name, Handler::f_write | Handler::f_button, press);
    }

private:
    template <typename Value>
    static std::string text_of(const Value &value) {
        if constexpr (std::is_same_v<Value, bool> || std::is_same_v<Value, Json>)
            return Json(value).dump();
        else
            return concat(value);
    }

    template <typename Result, typename... Text>
    void add(const char *name, int flags, Result (*function)(E &, const Text &...)) const {
        const auto call = [](int operation, String &text, Element *self, const Handler *handler,
                             ErrorHandler *errh) {
            return report_errors(errh ? errh : ErrorHandler::default_handler(), [&] {
                if (!self->router()->initialized()) // the engines do not exist yet
                    throw InputError(self->name().c_str(),
                                     " has not started: use its handlers once the router runs, not "
                                     "in init or export");
                const auto work =
                    reinterpret_cast<decltype(function)>(handler->user_data(operation));
                if constexpr (std::is_void_v<Result>)
                    work(*static_cast<E *>(self), Text(cp_uncomment(text))...);
                else
                    text = to_click(
                        text_of(work(*static_cast<E *>(self), Text(cp_uncomment(text))...)));
            });
        };
        void *const data = reinterpret_cast<void *>(function);
        element->set_handler(name, flags, call, data, data);
    }
};

} // namespace nearslice
