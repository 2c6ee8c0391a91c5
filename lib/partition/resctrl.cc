// CAT through the kernel's resctrl file system, which other owners may share.
#include "base/cpu.hh"
#include "base/error.hh"
#include "base/text.hh"
#include "partition/cat.hh"
#include "slice/machine.hh"

#include <algorithm>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sys/file.h>
#include <sys/stat.h>
#include <thread>

namespace nearslice {
namespace {

std::string why_no_cat() {
    if (access(resctrl_folder().c_str(), R_OK | X_OK) != 0 && errno == EACCES)
        return "this user may not read " + resctrl_folder() + ": run as root";
    if (access((resctrl_folder() + "/info").c_str(), F_OK) == 0)
        return "resctrl offers no L3 allocation: if the processor has it, boot with rdt=l3cat";
    std::ifstream cpuinfo("/proc/cpuinfo");
    for (std::string word; cpuinfo >> word;)
        if (word == "cat_l3")
            return "resctrl is not mounted: as root, mount -t resctrl resctrl /sys/fs/resctrl";
    return Machine::real().is_guest()
               ? "this is a virtual machine: use bare metal, or `nearslice partition agent` on its "
                 "host"
               : "the kernel does not offer it: if the processor has it, boot with rdt=l3cat";
}

std::string resctrl_line(const std::string &path) {
    return first_line(concat(resctrl_folder(), '/', path)).value_or("");
}

class Resctrl : public CatBackend {
public:
    Resctrl() {
        _capabilities.cdp = !resctrl_line("info/L3DATA/cbm_mask").empty();
        const std::string info = _capabilities.cdp ? "info/L3DATA/" : "info/L3/";
        _capabilities.ways =
            __builtin_popcountll(parse_hex(resctrl_line(info + "cbm_mask")).value_or(0));
        if (_capabilities.ways == 0)
            throw Error("there is no CAT, as ", why_no_cat());
        _capabilities.min_ways =
            std::max(leading_number(resctrl_folder() + '/' + info + "min_cbm_bits", 1), 1UL);
        _capabilities.sparse = resctrl_line(info + "sparse_masks") == "1";
        _capabilities.ddio = parse_hex(resctrl_line(info + "shareable_bits")).value_or(0);
        _capabilities.classes = UINT32_MAX; // a group takes one of every resource's
        for (const auto &resource : std::filesystem::directory_iterator(resctrl_folder() + "/info"))
            _capabilities.classes = std::min<uint64_t>(
                _capabilities.classes, leading_number(resource.path() / "num_closids", UINT32_MAX));
        for (const auto &[id, mask] : read_class(default_class).data)
            _capabilities.cache_ids.push_back(id);
    }

    const char *backend() const override { return "resctrl"; }
    const CatCapabilities &capabilities() const override { return _capabilities; }

    std::vector<CatClass> classes() const override {
        std::vector<CatClass> found;
        for (const auto &entry : std::filesystem::directory_iterator(resctrl_folder()))
            if (std::error_code gone; exists(entry.path() / "schemata", gone))
                found.push_back(read_class(entry.path().filename()));
        std::sort(found.begin(), found.end(),
                  [](const CatClass &a, const CatClass &b) { return a.name < b.name; });
        found.insert(found.begin(), read_class(default_class));
        return found;
    }

    std::vector<unsigned> threads_of(const std::string &name) const override {
        std::ifstream tasks(resctrl_folder(name) + "/tasks");
        return {std::istream_iterator<unsigned>(tasks), {}};
    }

    void create(const std::string &name) override {
        if (mkdir(resctrl_folder(name).c_str(), 0755) != 0)
            fail("create class " + name);
    }

    void remove(const std::string &name) override {
        if (rmdir(resctrl_folder(name).c_str()) != 0 && errno != ENOENT)
            fail("remove class " + name);
    }

    void set_masks(const std::string &name, const WayMasks &data, const WayMasks &code) override {
        const std::string text = _capabilities.cdp ? concat("L3DATA:", format_masks(data),
                                                            "\nL3CODE:", format_masks(code))
                                                   : "L3:" + format_masks(data);
        if (!put(name, "schemata", text))
            fail("set the ways of " + name);
    }

    void set_cpus(const std::string &name, const std::vector<unsigned> &cpus) override {
        if (!put(name, "cpus_list", format_cpu_list(cpus)))
            fail("set the CPUs of " + name);
    }

    bool add_thread(const std::string &name, unsigned thread) override {
        const bool moved = put(name, "tasks", concat(thread));
        if (!moved && errno != ESRCH)
            fail(concat("move thread ", thread, " to ", name));
        return moved;
    }

    Descriptor lock() const override {
        constexpr int tries = 500;
        Descriptor folder(open(resctrl_folder().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
        for (int left = tries; flock(folder, LOCK_EX | LOCK_NB) != 0; --left) {
            if (left == 0)
                throw Error(
                    "another program has held resctrl's lock for 5 s: stop it, or try again");
            std::this_thread::sleep_for(std::chrono::milliseconds(10));
        }
        return folder;
    }

private:
    static CatClass read_class(const std::string &name) {
        const std::string folder = resctrl_folder(name);
        CatClass found{name};
        std::ifstream schemata(folder + "/schemata");
        for (std::string resource, masks;
             std::getline(schemata >> std::ws, resource, ':') && std::getline(schemata, masks);)
            if (masks != "uninitialized" &&
                (resource == "L3" || resource == "L3DATA" || resource == "L3CODE"))
                (resource == "L3CODE" ? found.code : found.data) = parse_masks(masks);
        found.cpus = parse_cpu_list(first_line(folder + "/cpus_list").value_or(""));
        const std::string mode = first_line(folder + "/mode").value_or("");
        found.exclusive = mode == "exclusive" || mode == "pseudo-locked";
        return found;
    }

    /// The kernel takes a file's new text in one write, which ends in a newline.
    static bool put(const std::string &name, const char *file, const std::string &text) {
        const Descriptor out(
            open(concat(resctrl_folder(name), '/', file).c_str(), O_WRONLY | O_CLOEXEC));
        return out >= 0 && write(out, (text + '\n').data(), text.size() + 1) >= 0;
    }

    [[noreturn]] static void fail(const std::string &action) {
        const int error = errno;
        const std::string status = resctrl_line("info/last_cmd_status");
        throw Error("cannot ", action, ": ", std::strerror(error),
                    error == EACCES || error == EPERM  ? "; run as root"
                    : status.empty() || status == "ok" ? ""
                                                       : "; the kernel says: " + status);
    }

    CatCapabilities _capabilities;
};

} // namespace

std::string resctrl_folder(const std::string &name) {
    return concat(sysfs_root(), "/fs/resctrl", name == default_class ? "" : '/' + name);
}

std::unique_ptr<CatBackend> open_resctrl() {
    return std::make_unique<Resctrl>();
}

} // namespace nearslice
