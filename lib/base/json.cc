#include "base/json.hh"

#include "base/error.hh"

#include <cmath>
#include <nlohmann/json.hpp>

namespace nearslice {

namespace {

using Value = nlohmann::ordered_json;

/// Copying or printing a parsed value takes stack for each level.
void check_json_nesting(std::string_view text) {
    constexpr int max_depth = 32;
    int depth = 0;
    bool in_string = false;
    for (size_t at = 0; at < text.size(); ++at) {
        const char c = text[at];
        at += in_string && c == '\\';
        in_string ^= c == '"';
        if (!in_string && (depth += (c == '[' || c == '{') - (c == ']' || c == '}')) > max_depth)
            throw InputError("its nesting is deeper than the limit of ", max_depth, " levels");
    }
}

} // namespace

Json::Json() : _value(std::make_unique<Value>()) {}
Json::Json(bool value) : _value(std::make_unique<Value>(value)) {}
Json::Json(double value) : _value(std::make_unique<Value>(value)) {}
Json::Json(const char *value) : Json(std::string(value)) {}
Json::Json(const std::string &value) : _value(std::make_unique<Value>(value)) {}
Json::Json(uint64_t integer, bool is_signed)
    : _value(is_signed ? std::make_unique<Value>(static_cast<int64_t>(integer))
                       : std::make_unique<Value>(integer)) {}
Json::Json(const Json &other) : _value(std::make_unique<Value>(*other._value)) {}
Json::~Json() = default;

Json::Json(std::initializer_list<Field> fields) : Json(object()) {
    for (const Field &field : fields)
        set(field.name, field.value);
}

Json &Json::operator=(Json other) {
    _value.swap(other._value);
    return *this;
}

Json Json::array() {
    Json empty;
    *empty._value = Value::value_t::array;
    return empty;
}

Json Json::object() {
    Json empty;
    *empty._value = Value::value_t::object;
    return empty;
}

void Json::push_back(const Json &element) {
    _value->push_back(*element._value);
}

void Json::set(const std::string &name, const Json &value) {
    (*_value)[name] = *value._value;
}

void Json::update(const Json &other) {
    _value->update(*other._value);
}

std::vector<std::pair<std::string, std::string>> Json::fields() const {
    std::vector<std::pair<std::string, std::string>> texts;
    for (const auto &[name, value] : _value->get_ref<const Value::object_t &>())
        texts.emplace_back(name, value.dump());
    return texts;
}

std::string Json::dump(int indent) const {
    return _value->dump(indent, ' ', false, Value::error_handler_t::replace);
}

std::ostream &operator<<(std::ostream &out, const Json &value) {
    return out << value.dump();
}

// The result is unordered, because an ordered object searches all its keys for each one it reads.
nlohmann::json parse_json(std::string_view text, bool strict) {
    check_json_nesting(text);
    return nlohmann::json::parse(text, nullptr, strict);
}

double to_tenths(double value) {
    return std::round(value * 10) / 10;
}

Json to_tenths(const std::vector<double> &values) {
    Json rounded = Json::array();
    for (const double value : values)
        rounded.push_back(to_tenths(value));
    return rounded;
}

double round_rate(double rate, int decimals) {
    const double scale = std::pow(10, std::max<double>(decimals, 2 - std::floor(std::log10(rate))));
    return rate > 0 ? std::round(rate * scale) / scale : 0;
}

} // namespace nearslice
