#include "trace/file_reader.hh"

namespace nearslice {

using Found = CaptureFormat::Found;

FileReader::FileReader(const std::string &path, const InputLimits &limits) : _input(path, limits) {
    _format = recognise_header(Place::file_start);
    _is_erf = !_format;
    if (_is_erf)
        _format = recognise_erf(_input);
    if (!_format && file().cut_short())
        ends_in_header();
    if (!_format)
        throw NotACapture(file().name(),
                          " is not a capture: give a pcap, pcapng or ERF file, plain "
                          "or compressed with gzip, zstd, xz, bzip2 or lz4");
    try {
        if (!_format->read_header(_input))
            ends_in_header();
    } catch (const Damage &damage) {
        damaged(damage.what());
    }
}

bool FileReader::next(Record &record) try {
    for (;;) {
        record = {};
        record.time_ns = _last_time_ns;
        const Found found = read(record);
        if (found == Found::end) {
            _cut_short = _input.has(1) || file().cut_short();
            return false;
        }
        if (found == Found::packet && (record.link_type != link_erf || unwrap_erf(record))) {
            ++_records;
            _last_time_ns = record.time_ns;
            return true;
        }
    }
} catch (const Damage &damage) {
    damaged(damage.what());
}

std::optional<std::string> FileReader::cut_short_warning() const {
    if (!_cut_short)
        return std::nullopt;
    return concat("trace ", file().name(), " is cut short, and only its ", _records,
                  " whole packets are used");
}

std::unique_ptr<CaptureFormat> FileReader::recognise_header(Place place) {
    std::unique_ptr<CaptureFormat> format = recognise_pcap(_input, place);
    return format ? std::move(format) : recognise_pcapng(_input, place);
}

/// Reads a record, or the header of the next file or section.
Found FileReader::read(Record &record) {
    std::unique_ptr<CaptureFormat> next_format = recognise_header(Place::between_records);
    if (!next_format)
        return _format->read(_input, record);
    _format = std::move(next_format);
    return _format->read_header(_input) ? Found::no_packet : Found::end;
}

void FileReader::ends_in_header() const {
    throw NotACapture("trace ", file().name(),
                      " is damaged: it ends inside its header; copy it again");
}

void FileReader::damaged(std::string_view cause) const {
    throw InputError("trace ", file().name(), " is damaged after ", _records, " packets: ", cause,
                     "; copy it again", _is_erf ? "" : ", or repair it with pcapfix");
}

} // namespace nearslice
