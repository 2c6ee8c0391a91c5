// Switches DDIO for the devices under one PCIe root port. It has been tested only against a fake
// sysfs.
#pragma once

#include <string>

namespace nearslice {

class RootPort {
public:
    /// Returns the port above a device such as 0000:5e:00.0, or the port itself. Throws InputError.
    static RootPort of(const std::string &device);

    const std::string &address() const { return _address; }

    /// Returns the bus as an IIO unit names it, such as 0000:5d.
    std::string root_bus() const;
    unsigned device_number() const;

    /// Returns a CPU of the port's socket.
    unsigned local_cpu() const;

    /// Returns why the port's DDIO must be left alone, or an empty text if it may be switched.
    std::string why_ddio_is_fixed() const;

    bool ddio() const;

    /// Changes only Use_Allocating_Flow_Wr, and reads it back. Throws Error.
    void set_ddio(bool on) const;

private:
    RootPort(std::string folder, std::string address)
        : _folder(std::move(folder)), _address(std::move(address)) {}

    std::string _folder;
    std::string _address;
};

} // namespace nearslice
