#include "partition/cat.hh"

#include "base/error.hh"
#include "base/text.hh"

#include <ostream>

namespace nearslice {

namespace {

class DryRun : public CatBackend {
public:
    DryRun(std::unique_ptr<CatBackend> real, std::ostream &out)
        : _real(std::move(real)), _classes(_real->classes()), _out(out) {}

    const char *backend() const override { return _real->backend(); }
    const CatCapabilities &capabilities() const override { return _real->capabilities(); }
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
    std::unique_ptr<CatBackend> _real;
    std::vector<CatClass> _classes;
    std::ostream &_out;
};

} // namespace

WayMask parse_ways(std::string_view text) {
    if (const std::vector<std::string_view> words = split(text, " \t"); words.size() == 1)
        if (const std::optional<uint64_t> mask = parse_hex(words[0]))
            return *mask;
    throw InputError(quote(text), " is not a mask of ways: give one in hexadecimal, like 0x0f0");
}

void CatCapabilities::check(WayMask mask) const {
    const auto refuse = [&](const auto &...why) {
        throw InputError("mask ", format_hex(mask), why...);
    };
    if (mask == 0 || mask & ~all())
        refuse(" is out of range: give some of the ", ways, " ways in ", format_hex(all()));
    const WayMask shifted = mask >> __builtin_ctzll(mask);
    if (!sparse && shifted & (shifted + 1))
        refuse(" has a hole: this processor takes only adjacent ways");
    if (static_cast<unsigned>(__builtin_ctzll(~shifted)) < min_ways)
        refuse(" is too narrow: give at least ", min_ways, " adjacent ways");
    if (ways == 11 && mask == 0x400)
        refuse(" would act as 0x600, as the top two of 11 ways cannot be split: give that");
}

std::string CatCapabilities::picture(WayMask mask, char set) const {
    std::string text;
    for (unsigned way = ways; way-- > 0;)
        text += mask >> way & 1 ? set : '.';
    return text;
}

std::optional<CatClass> CatBackend::find(const std::string &name) const {
    for (const CatClass &one : classes())
        if (one.name == name)
            return one;
    return std::nullopt;
}

std::unique_ptr<CatBackend> open_dry_run(std::unique_ptr<CatBackend> real, std::ostream &out) {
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
