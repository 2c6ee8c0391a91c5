// Turns records of any common link type into Ethernet frames.
#pragma once

#include "trace/capture_reader.hh"

#include <array>
#include <optional>

namespace nearslice {

/// The destination and source MAC addresses of records that have none. They are locally
/// administered.
inline constexpr std::array<uint8_t, 12> placeholder_macs = {2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1};

struct FrameSize {
    uint32_t captured;
    uint64_t original;    ///< never below `captured`
    bool had_fcs = false; ///< the record ended in a frame check sequence, which these leave out
};

/// Writes the captured part of `record` to `frame` as Ethernet, or as much as fits in `room`.
/// Gives nothing for an unknown link type, or for a record that ends inside its link header.
std::optional<FrameSize> to_ethernet(const Record &record, uint8_t *frame, size_t room);

/// Counts the records for which to_ethernet() gave nothing.
class UnreadableRecords {
public:
    void add(const Record &record);
    uint64_t records() const { return _records; }

    /// Returns a sentence with their number, the cause and the remedy.
    std::string describe(const std::string &trace) const;

private:
    uint64_t _records = 0;
    std::string _unknown_type;      ///< the first, as "link type 147"
    std::optional<unsigned> _ip_at; ///< in the first record of that type that shows it
};

} // namespace nearslice
