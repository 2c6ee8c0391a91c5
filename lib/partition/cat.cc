#include "partition/cat.hh"

#include "base/error.hh"
#include "base/text.hh"

#include <algorithm>
#include <ostream>

namespace nearslice {
namespace {

class DryRun : public Cat {
public:
    DryRun(std::unique_ptr<Cat> real, std::ostream &out)
        : _real(std::move(real)), _classes(_real->classes()), _out(out) {}

    const char *backend() const override { return _real->backend(); }
    const CatFacts &facts() const override { return _real->facts(); }
    std::vector<CatClass> classes() const override { return _classes; }
    std::vector<unsigned> threads_of(const std::string &name) const override {
        return _real->threads_of(name);
    }

    void create(const std::string &name) override {
        _out << "would create class " << name << '\n';
        _classes.push_back({name, _classes[0].data, _classes[0].code});
    }

    void remove(const std::string &name) override { _out << "would remove class " << name << '\n'; }

    void set_masks(const std::string &name, const WayMasks &data, const WayMasks &code) override {
        _out << "would set " << name << " to " << format_masks(data)
             << (code.empty() ? "" : ", and its code to ") << format_masks(code) << '\n';
    }

    void set_cpus(const std::string &name, const std::vector<unsigned> &cpus) override {
        _out << "would give " << name << (cpus.empty() ? " no CPUs" : " CPUs ")
             << format_cpu_list(cpus) << '\n';
    }

    bool add_thread(const std::string &name, unsigned thread) override {
        _out << "would move thread " << thread << " to " << name << '\n';
        return true;
    }

private:
    std::unique_ptr<Cat> _real;
    std::vector<CatClass> _classes;
    std::ostream &_out;
};

} // namespace

std::optional<CatClass> Cat::find(const std::string &name) const {
    for (const CatClass &one : classes())
        if (one.name == name)
            return one;
    return std::nullopt;
}

std::unique_ptr<Cat> open_dry_run(std::unique_ptr<Cat> real, std::ostream &out) {
    return std::make_unique<DryRun>(std::move(real), out);
}

std::string format_masks(const WayMasks &masks) {
    std::string text;
    for (const auto &[id, mask] : masks)
        text += concat(text.empty() ? "" : ";", id, '=', format_hex(mask).substr(2));
    return text;
}

WayMasks parse_masks(std::string_view text) {
    WayMasks masks;
    for (const std::string_view entry : split(text, ";")) {
        const std::vector<std::string_view> sides = split(entry, "= ");
        const std::optional<uint32_t> id =
            sides.size() == 2 ? parse_unsigned(sides[0], UINT32_MAX) : std::nullopt;
        if (!id || masks.count(*id))
            throw InputError(quote(entry),
                             " is not a new cache id with a mask: give them like 0=7ff;1=f");
        masks[*id] = parse_ways(sides[1]);
    }
    return masks;
}

} // namespace nearslice
