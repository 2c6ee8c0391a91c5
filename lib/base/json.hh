// JSON, for results and stored files. docs/formats.md lists the fields.
//
// A type whose state is reported has a summary() beside it. Handlers and the embedded host print
// those same objects, so whatever reads them cannot tell the hosts apart.
#pragma once

#include <iosfwd>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace nearslice {

/// A value that is being built for output; by default it is null. It hides a
/// nlohmann::ordered_json, whose templates would take seconds to compile in each file that reports
/// something.
class Json {
public:
    struct Field;

    Json();
    Json(bool value);
    Json(double value);
    Json(const char *value);
    Json(const std::string &value);
    template <typename Integer, typename = std::enable_if_t<std::is_integral_v<Integer>>>
    Json(Integer value) : Json(static_cast<uint64_t>(value), std::is_signed_v<Integer>) {}
    template <typename T>
    Json(const std::vector<T> &values) : Json(array()) {
        for (const T &value : values)
            push_back(value);
    }
    /// Makes an object, whose fields keep their order.
    Json(std::initializer_list<Field> fields);
    Json(const Json &other);
    Json &operator=(Json other);
    ~Json();

    static Json array();
    static Json object();

    void push_back(const Json &element);
    void set(const std::string &name, const Json &value);
    /// Sets each of the fields of `other`.
    void update(const Json &other);

    /// Returns an object's names, each with its value as text.
    std::vector<std::pair<std::string, std::string>> fields() const;
    /// Returns one line unless there is an `indent`. Bytes that are not UTF-8 are replaced.
    std::string dump(int indent = -1) const;

private:
    Json(uint64_t integer, bool is_signed);

    std::unique_ptr<nlohmann::ordered_json> _value;
};

struct Json::Field {
    const char *name;
    Json value;
};

std::ostream &operator<<(std::ostream &out, const Json &value);

/// Parses a text. Throws InputError if it nests deeper than any of our formats. Bad syntax throws
/// nlohmann's exception if `strict`, and otherwise gives a discarded value.
nlohmann::json parse_json(std::string_view text, bool strict);

double to_tenths(double value);
Json to_tenths(const std::vector<double> &values);
/// Rounds to `decimals` places, or to more where fewer than three digits would be left.
double round_rate(double rate, int decimals);

} // namespace nearslice
