// A folder that stands in for /sys.
#pragma once

#include "support.hh"

#include <filesystem>
#include <map>

namespace nearslice {

struct FakeSysfs {
    std::string root = concat(testing::TempDir(), "nearslice-sysfs-", getpid());

    ~FakeSysfs() { std::filesystem::remove_all(root); }

    void write(const std::string &name, const std::string &text) const {
        const std::filesystem::path path = root + "/" + name;
        create_directories(path.parent_path());
        std::ofstream(path) << text << '\n';
    }

    void add_pmu(const std::string &name, unsigned type,
                 const std::map<std::string, std::string> &formats) const {
        write(concat("bus/event_source/devices/", name, "/type"), concat(type));
        for (const auto &[term, format] : formats)
            write(concat("bus/event_source/devices/", name, "/format/", term), format);
    }
};

} // namespace nearslice
