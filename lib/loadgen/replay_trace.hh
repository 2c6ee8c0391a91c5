// A capture made ready to replay: Ethernet frames with valid checksums and room for a stamp.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace nearslice {

struct Record;

/// What loading did to the capture, in frames.
struct LoadCounts {
    uint64_t checksums_repaired = 0;
    uint64_t padded = 0;      ///< captured in part, and filled out with zeros
    uint64_t grown = 0;       ///< lengthened to hold a stamp
    uint64_t unstampable = 0; ///< replayed without a stamp
    uint64_t segmented = 0;   ///< too long for an mbuf, and replayed as several
    uint64_t skipped_oversized = 0;
    uint64_t skipped_link_type = 0;
    bool cut_short = false;
};

class ReplayTrace {
public:
    /// What one stock mbuf holds.
    static constexpr unsigned longest_frame_bytes = 2048;

    /// A longer silence in the capture is shortened to this.
    static constexpr uint64_t longest_gap_ns = 1'000'000'000;

    struct Frame {
        uint64_t offset;  ///< of its stored bytes
        uint64_t time_ns; ///< from the first frame; never falls
        uint16_t stored_bytes;
        uint16_t bytes;    ///< those beyond the stored ones are zeros
        uint16_t stamp_at; ///< 0: it takes no stamp
        uint16_t replaced_sum;
    };

    /// Throws InputError if the file is unreadable or has nothing to replay.
    explicit ReplayTrace(const std::string &path);

    const std::vector<Frame> &frames() const { return _frames; }
    const uint8_t *data(const Frame &frame) const { return &_data[frame.offset]; }
    const LoadCounts &counts() const { return _counts; }
    uint64_t total_bytes() const { return _total_bytes; }

    /// One sentence for each way in which the replay lacks part of the capture.
    std::vector<std::string> warnings() const;

private:
    void add(const Record &record, uint64_t time_ns);
    void mend(uint8_t *frame, unsigned captured, unsigned bytes);
    void store_frame(uint8_t *frame, unsigned captured, unsigned bytes, uint64_t time_ns);

    std::string _path;
    std::vector<Frame> _frames;
    std::vector<uint8_t> _data;
    LoadCounts _counts;
    uint64_t _total_bytes = 0;
};

} // namespace nearslice
