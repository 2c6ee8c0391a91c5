// The files of one capture, in the order in which they are opened.
//
// Named files follow one another in the order given. A folder stands for the captures in it, by the
// time of their first packets. It is listed once, when this is made, so that every pass over the
// capture reads the same files, and none that the command has written since.
#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

namespace nearslice {

class CaptureFiles {
public:
    struct File {
        std::string path;
        /// The time of its first packet, if it follows another file of its folder. It is merged
        /// with those before it from then on. Any other file waits until they have ended.
        uint64_t merged_from_ns = UINT64_MAX;
    };

    /// Each name is a file, a folder, or "-" for standard input. Throws InputError if there is no
    /// name, if a folder holds no capture, or if one of several files is missing or is no capture.
    CaptureFiles(const std::vector<std::string> &names);

    template <typename Name, typename = std::enable_if_t<std::is_convertible_v<Name, std::string>>>
    CaptureFiles(const Name &name) : CaptureFiles(std::vector<std::string>(1, name)) {}

    size_t size() const { return _files.size(); }
    const File &operator[](size_t index) const { return _files[index]; }

    /// Returns the path of every file, as refuse_to_overwrite() takes them.
    std::vector<std::string> paths() const;

    /// Returns what messages call the capture: "standard input", or "a.pcap (and 2 more)".
    const std::string &name() const { return _name; }

    /// Returns whether reading it again gives the same packets: a pipe does not.
    bool repeatable() const { return _repeatable; }

    /// Returns a sentence for each folder of which something is left out.
    const std::vector<std::string> &warnings() const { return _warnings; }

private:
    void add_folder(const std::string &folder);

    std::vector<File> _files;
    std::string _name;
    bool _repeatable = true;
    std::vector<std::string> _warnings;
};

} // namespace nearslice
