#include "partition/root_port.hh"

#include "base/cpu.hh"
#include "base/descriptor.hh"
#include "base/error.hh"
#include "base/text.hh"

#include <fcntl.h>
#include <filesystem>

namespace nearslice {
namespace {

constexpr off_t perfctrlsts_0 = 0x180;
constexpr uint8_t allocating_flow = 1 << 7;

uint64_t pci_attribute(const std::filesystem::path &device, const char *name) {
    return parse_hex(first_line(device / name).value_or("")).value_or(0);
}

/// Tells a folder like pci0000:5d from others.
bool is_bus(const std::filesystem::path &name) {
    return name.string().rfind("pci", 0) == 0 && name.string().find(':') != std::string::npos;
}

bool is_bridge(const std::string &folder) {
    return pci_attribute(folder, "class") >> 8 == 0x0604;
}

uint8_t read_control(const std::string &folder) {
    const Descriptor config(open((folder + "/config").c_str(), O_RDONLY | O_CLOEXEC));
    uint8_t low_byte = 0;
    if (pread(config, &low_byte, 1, perfctrlsts_0) != 1)
        throw Error("cannot read the registers in ", folder, ": run as root");
    return low_byte;
}

} // namespace

RootPort RootPort::of(const std::string &device) {
    const std::string address = lower_case(device.size() == 7 ? "0000:" + device : device);
    std::error_code absent;
    const std::filesystem::path path =
        std::filesystem::canonical(concat(sysfs_root(), "/bus/pci/devices/", address), absent);
    // The path names a bus wherever one starts. Behind a VMD controller, which is no bridge, a
    // second bus has the ports.
    std::optional<RootPort> found;
    std::filesystem::path above;
    for (const std::filesystem::path &part : path) {
        if (is_bus(above.filename()) && part.string().find(':') != std::string::npos &&
            !(found && is_bridge(found->_folder)))
            found = RootPort(above / part, part);
        above /= part;
    }
    if (!found)
        throw InputError("there is no PCI device ", quote(device),
                         ": give an address that lspci -D shows");
    return *found;
}

std::string RootPort::root_bus() const {
    const std::filesystem::path folder = _folder;
    return std::find_if(folder.begin(), folder.end(), is_bus)->string().substr(3);
}

unsigned RootPort::local_cpu() const {
    return leading_number(_folder + "/local_cpulist", 0);
}

unsigned RootPort::device_number() const {
    return parse_hex(_address.substr(_address.rfind(':') + 1, 2)).value_or(0);
}

std::string RootPort::why_ddio_is_fixed() const {
    const uint64_t device = pci_attribute(_folder, "device");
    if (!is_bridge(_folder) || pci_attribute(_folder, "vendor") != 0x8086 || device < 0x2030 ||
        device > 0x2033)
        return concat(
            "port ", _address,
            " is not Skylake-SP's or Cascade Lake's, the only ones whose switch is known");
    for (const auto &entry : std::filesystem::recursive_directory_iterator(_folder))
        if (!entry.is_symlink() && entry.is_directory() &&
            pci_attribute(entry, "class") >> 16 == 0x02)
            return concat("NIC ", entry.path().filename().string(), " shares port ", _address);
    return "";
}

bool RootPort::ddio() const {
    return read_control(_folder) & allocating_flow;
}

void RootPort::set_ddio(bool on) const {
    // A NIC that has come since is no reason to leave DDIO off.
    if (const std::string why = why_ddio_is_fixed();
        !why.empty() && !(on && why.rfind("NIC", 0) == 0))
        throw Error("DDIO cannot be switched: ", why);
    const uint8_t wanted = (read_control(_folder) & ~allocating_flow) | (on ? allocating_flow : 0);
    const Descriptor config(open((_folder + "/config").c_str(), O_WRONLY | O_CLOEXEC));
    if (pwrite(config, &wanted, 1, perfctrlsts_0) != 1 || read_control(_folder) != wanted)
        throw Error("port ", _address,
                    " did not take its DDIO setting: run as root, without kernel lockdown");
}

} // namespace nearslice
