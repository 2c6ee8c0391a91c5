// CAT through libpqos, which also works on kernels without resctrl. Its classes are COS1 and up.
// It is loaded only when asked for: with resctrl, starting it claims every class.
#include "base/error.hh"
#include "base/text.hh"
#include "partition/cat.hh"

#if __has_include(<pqos.h>)
#include <algorithm>
#include <csignal>
#include <dlfcn.h>
#include <pqos.h>
#include <set>

namespace nearslice {
namespace {

#define PQOS(function) reinterpret_cast<decltype(&function)>(dlsym(_library, #function)) // NOLINT

class Pqos : public CatBackend {
public:
    Pqos() : _library(dlopen(concat("libpqos.so.", PQOS_VERSION / 10000).c_str(), RTLD_NOW)) {
        if (!_library)
            throw Error("cannot load libpqos: install intel-cmt-cat, or use the resctrl back end");
        pqos_config config{};
        config.fd_log = -1;
        config.callback_log = [](void *log, size_t bytes, const char *text) {
            *static_cast<std::string *>(log) =
                std::string(text, bytes - (bytes && text[bytes - 1] == '\n'));
        };
        config.context_log = &_last_log;
        config.interface = access((resctrl_folder() + "/info").c_str(), F_OK) == 0 ? PQOS_INTER_OS
                                                                                   : PQOS_INTER_MSR;
        check(PQOS(pqos_init)(&config),
              "start libpqos, which needs root, CAT and every class to itself");

        const pqos_cap *capabilities = nullptr;
        const pqos_capability *l3 = nullptr;
        if (PQOS(pqos_cap_get)(&capabilities, &_cpus) != PQOS_RETVAL_OK ||
            PQOS(pqos_cap_get_type)(capabilities, PQOS_CAP_TYPE_L3CA, &l3) != PQOS_RETVAL_OK) {
            PQOS(pqos_fini)();
            throw Error("there is no CAT, as libpqos finds none: see `nearslice doctor`");
        }
        std::set<unsigned> ids;
        for (unsigned core = 0; core < _cpus->num_cores; ++core)
            ids.insert(_cpus->cores[core].l3cat_id);
        const pqos_cap_l3ca &cat = *l3->u.l3ca;
        _capabilities = {cat.num_ways,
                         1,
                         false,
                         cat.way_contention,
                         cat.num_classes,
                         cat.cdp_on != 0,
                         {ids.begin(), ids.end()}};
    }

    ~Pqos() override { PQOS(pqos_fini)(); }

    const char *backend() const override { return "pqos"; }
    const CatCapabilities &capabilities() const override { return _capabilities; }

    std::vector<CatClass> classes() const override {
        std::vector<CatClass> found;
        for (unsigned number = 0; number < _capabilities.classes; ++number)
            found.push_back({number ? concat("COS", number) : default_class});
        for (const unsigned id : _capabilities.cache_ids) {
            std::vector<pqos_l3ca> table(PQOS_MAX_L3CA_COS);
            unsigned count = 0;
            check(PQOS(pqos_l3ca_get)(id, table.size(), &count, table.data()), "read the classes");
            for (unsigned number = 0; number < std::min(count, _capabilities.classes); ++number) {
                found[number].data[id] = table[number].u.s.data_mask; // also the mask without CDP
                if (_capabilities.cdp)
                    found[number].code[id] = table[number].u.s.code_mask;
            }
        }
        for (unsigned core = 0, number = 0; core < _cpus->num_cores; ++core) {
            check(PQOS(pqos_alloc_assoc_get)(_cpus->cores[core].lcore, &number),
                  "read a CPU's class");
            found.at(number).cpus.push_back(_cpus->cores[core].lcore);
        }
        for (CatClass &one : found)
            one.vacant = one.cpus.empty() && threads_of(one.name).empty() &&
                         std::all_of(one.data.begin(), one.data.end(), [&](auto entry) {
                             return entry.second == _capabilities.all();
                         });
        return found;
    }

    std::vector<unsigned> threads_of(const std::string &name) const override {
        unsigned count = 0;
        const std::unique_ptr<unsigned, void (*)(void *)> threads(
            PQOS(pqos_pid_get_pid_assoc)(number_of(name), &count), std::free);
        return {threads.get(), threads.get() + (threads ? count : 0)};
    }

    void create(const std::string &name) override { number_of(name); }
    void remove(const std::string &) override {}

    void set_masks(const std::string &name, const WayMasks &data, const WayMasks &code) override {
        for (const auto &[id, mask] : data) {
            pqos_l3ca entry{number_of(name), _capabilities.cdp, {}};
            entry.u.s = {mask, _capabilities.cdp ? code.at(id) : 0};
            check(PQOS(pqos_l3ca_set)(id, 1, &entry), "set the ways of " + name);
        }
    }

    void set_cpus(const std::string &name, const std::vector<unsigned> &cpus) override {
        const std::vector<CatClass> before = classes();
        for (const unsigned cpu : before[number_of(name)].cpus)
            check(PQOS(pqos_alloc_assoc_set)(cpu, 0), "set the CPUs of " + name);
        for (const unsigned cpu : cpus)
            check(PQOS(pqos_alloc_assoc_set)(cpu, number_of(name)), "set the CPUs of " + name);
    }

    bool add_thread(const std::string &name, unsigned thread) override {
        const int status = PQOS(pqos_alloc_assoc_set_pid)(thread, number_of(name));
        if (status != PQOS_RETVAL_OK && kill(thread, 0) != 0)
            return false;
        check(status, concat("move thread ", thread, ", which needs resctrl"));
        return true;
    }

private:
    unsigned number_of(const std::string &name) const {
        for (unsigned number = 0; number < _capabilities.classes; ++number)
            if (name == (number ? concat("COS", number) : default_class))
                return number;
        throw InputError("libpqos has no class ", quote(name), ": use COS1 to COS",
                         _capabilities.classes - 1);
    }

    void check(int status, const std::string &action) const {
        if (status != PQOS_RETVAL_OK)
            throw Error("cannot ", action, ": libpqos gives status ", status, ". ", _last_log);
    }

    void *_library;
    std::string _last_log;
    const pqos_cpuinfo *_cpus = nullptr;
    CatCapabilities _capabilities;
};

#undef PQOS

} // namespace

std::unique_ptr<CatBackend> open_pqos() {
    return std::make_unique<Pqos>();
}

} // namespace nearslice
#else
std::unique_ptr<nearslice::CatBackend> nearslice::open_pqos() {
    throw Error("this build has no libpqos: install intel-cmt-cat and build again from clean");
}
#endif
