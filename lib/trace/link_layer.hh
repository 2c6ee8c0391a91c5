// Turns records of any common link type into Ethernet frames.
#pragma once

#include "trace/capture_reader.hh"

#include <array>
#include <optional>

namespace nearslice {

/// Locally administered, for records that have no addresses: destination, then source.
inline constexpr std::array<uint8_t, 12> made_up_addresses = {2, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0, 1};

struct FrameSize {
    uint32_t captured;
    uint64_t original; ///< never below `captured`
};

/// Writes the captured part of `record` to `frame` as Ethernet, or as much as fits in `room`.
/// Gives nothing for a link type other than Ethernet, raw IP, Linux SLL and SLL2, and BSD loopback,
/// or for a record that ends inside its link header.
std::optional<FrameSize> to_ethernet(const Record &record, uint8_t *frame, size_t room);

/// A sentence on the `records` for which to_ethernet() gave nothing.
std::string unknown_link_warning(const std::string &trace, uint64_t records);

} // namespace nearslice
