// Reads the packets of one capture file, plain or compressed, whose format is told by its content.
// It may be several pcap and pcapng files that `cat` has joined.
#pragma once

#include "trace/capture_format.hh"

namespace nearslice {

class NotACapture : public InputError {
public:
    using InputError::InputError;
};

class FileReader {
public:
    /// Throws NotACapture, or InputError if the file is missing or its header is invalid.
    FileReader(const std::string &path, const InputLimits &limits);

    /// Reads the next record. Returns false at the end of the file, or of what is whole in it.
    /// Throws InputError on damage.
    bool next(Record &record);

    /// Returns a sentence if the file has ended inside a record.
    std::optional<std::string> cut_short_warning() const;

    const InputFile &file() const { return _input.file(); }

private:
    std::unique_ptr<CaptureFormat> recognise_header(Place place);
    CaptureFormat::Found read(Record &record);
    [[noreturn]] void ends_in_header() const;
    [[noreturn]] void damaged(std::string_view cause) const;

    CaptureInput _input;
    std::unique_ptr<CaptureFormat> _format;
    bool _is_erf = false;
    bool _cut_short = false;
    uint64_t _records = 0;
    uint64_t _last_time_ns = 0;
};

} // namespace nearslice
