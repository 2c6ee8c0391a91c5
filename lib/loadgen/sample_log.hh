// Logs every latency sample as CSV.
#pragma once

#include "base/output_file.hh"
#include "base/pages.hh"

namespace nearslice {

struct Sample {
    enum Order : uint8_t { in_order, reordered, duplicate };

    uint64_t arrived_ns; ///< from the first arrival
    uint64_t latency_ns;
    uint64_t lag_ns;
    uint32_t sequence;
    uint16_t bytes;
    uint8_t stream;
    Order order;
};

/// Samples wait in memory that is set aside beforehand, so that the file costs the run no time.
class SampleLog {
public:
    static constexpr uint64_t default_capacity = 2'000'000;

    SampleLog(const std::string &path, uint64_t capacity);

    /// When the memory is full, this stops to write it out.
    void add(const Sample &sample) {
        if (_held == _capacity) {
            write_out();
            ++_pauses;
        }
        _memory.as<Sample>()[_held++] = sample;
    }

    /// Returns how often add() has stopped.
    uint64_t pauses() const { return _pauses; }

    void finish();

private:
    void write_out();

    OutputFile _file;
    uint64_t _capacity;
    Pages _memory;
    uint64_t _held = 0;
    uint64_t _pauses = 0;
};

} // namespace nearslice
