// Reads the files of a capture as one sequence of records.
//
// A file is open only from its first packet to its last. So rotated files take the memory of one,
// and those of a folder that overlap in time, such as a tap's two directions, are merged by time.
#pragma once

#include "trace/capture_files.hh"
#include "trace/file_reader.hh"

namespace nearslice {

class CaptureReader {
public:
    /// Throws InputError if a file is missing or is no capture. The limits apply to each file.
    explicit CaptureReader(CaptureFiles files, const InputLimits &limits = {});

    /// Reads the next record. Returns false at the end of the last file, or of what is whole in it.
    /// Throws InputError on damage.
    bool next(Record &record);

    /// Returns sentences on the files so far that were left out, cut short or out of order.
    const std::vector<std::string> &warnings() const { return _warnings; }

    /// Returns how much has been read, taking the files to be of one size. A pipe gives nothing.
    std::optional<double> fraction_read() const;

    const CaptureFiles &files() const { return _files; }

private:
    struct OpenFile {
        OpenFile(size_t index, const std::string &path, const InputLimits &limits)
            : index(index), reader(path, limits) {}

        size_t index;
        FileReader reader;
        Record record{};
    };
    using Pointer = std::unique_ptr<OpenFile>;

    static bool comes_later(const Pointer &first, const Pointer &second);
    bool next_file_is_due(const OpenFile *earliest) const;
    bool read_ahead(OpenFile &file);
    void open_next_file();
    void wait_turn(Pointer file);
    bool choose_file(bool has_record);

    CaptureFiles _files;
    InputLimits _limits;
    Pointer _current;
    std::vector<Pointer> _waiting; ///< a heap, by the time of each one's next record
    size_t _opened = 1;
    size_t _closed = 0;
    uint64_t _last_time_ns = 0;
    bool _warned_of_order = false;
    std::vector<std::string> _warnings;
};

} // namespace nearslice
