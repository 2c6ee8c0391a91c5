#include "loadgen/sample_log.hh"

#include "base/error.hh"

#include <array>
#include <charconv>
#include <cstring>

namespace nearslice {
namespace {

uint64_t checked_capacity(uint64_t samples) {
    const uint64_t max = available_memory() / 2 / sizeof(Sample);
    if (samples == 0 || samples > max)
        throw InputError("cannot hold ", samples, " samples: free memory has room for 1 to ", max);
    return samples;
}

} // namespace

SampleLog::SampleLog(const std::string &path, uint64_t capacity)
    : _file(path), _capacity(checked_capacity(capacity)), _memory(capacity * sizeof(Sample)) {
    constexpr std::string_view header =
        "arrived_ns,stream,sequence,bytes,latency_ns,scheduled_latency_ns,order\n";
    _file.write(header.data(), header.size());
}

void SampleLog::write_out() {
    constexpr std::array<std::string_view, 3> orders = {"in_order\n", "reordered\n", "duplicate\n"};
    std::array<char, 160> line{};
    for (uint64_t i = 0; i < _held; ++i) {
        const Sample &sample = _memory.as<Sample>()[i];
        char *end = line.data();
        for (const uint64_t field : std::initializer_list<uint64_t>{
                 sample.arrived_ns, sample.stream, sample.sequence, sample.bytes, sample.latency_ns,
                 sample.latency_ns + sample.lag_ns}) {
            end = std::to_chars(end, end + 20, field).ptr;
            *end++ = ',';
        }
        end += orders[sample.order].copy(end, std::string_view::npos);
        _file.write(line.data(), end - line.data());
    }
    _held = 0;
}

void SampleLog::finish() {
    write_out();
    _file.finish();
}

} // namespace nearslice
