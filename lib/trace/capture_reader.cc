#include "trace/capture_reader.hh"

#include "base/clock.hh"

#include <algorithm>
#include <tuple>
#include <utility>

namespace nearslice {

CaptureReader::CaptureReader(CaptureFiles files, const InputLimits &limits)
    : _files(std::move(files)), _limits(limits),
      _current(std::make_unique<OpenFile>(0, _files[0].path, limits)),
      _warnings(_files.warnings()) {}

bool CaptureReader::next(Record &record) {
    if (_closed == _files.size())
        return false;
    if (!choose_file(read_ahead(*_current)))
        return false;
    record = _current->record;
    _last_time_ns = record.time_ns;
    return true;
}

std::optional<double> CaptureReader::fraction_read() const {
    if (!_files.repeatable() && _files.size() > 1)
        return std::nullopt;
    const std::optional<double> current = _current->reader.file().fraction_read();
    if (!current)
        return std::nullopt;
    double files = static_cast<double>(_closed) + *current;
    for (const Pointer &file : _waiting)
        files += file->reader.file().fraction_read().value_or(0);
    return files / static_cast<double>(_files.size());
}

bool CaptureReader::comes_later(const Pointer &first, const Pointer &second) {
    return std::tie(first->record.time_ns, first->index) >
           std::tie(second->record.time_ns, second->index);
}

/// Of the open files, `earliest` is that with the next record, if there is one.
bool CaptureReader::next_file_is_due(const OpenFile *earliest) const {
    constexpr size_t max_open_files = 256;
    return _opened < _files.size() && _opened - _closed < max_open_files &&
           (!earliest || _files[_opened].merged_from_ns < earliest->record.time_ns);
}

/// Returns whether the file has another record.
bool CaptureReader::read_ahead(OpenFile &file) {
    if (file.reader.next(file.record))
        return true;
    if (const std::optional<std::string> warning = file.reader.cut_short_warning())
        _warnings.push_back(*warning);
    ++_closed;
    return false;
}

void CaptureReader::open_next_file() {
    const CaptureFiles::File &next = _files[_opened];
    Pointer file = std::make_unique<OpenFile>(_opened++, next.path, _limits);
    if (!read_ahead(*file))
        return;
    const bool steps_back = file->record.time_ns + ns_per_second < _last_time_ns;
    if (steps_back && next.merged_from_ns == UINT64_MAX && !std::exchange(_warned_of_order, true))
        _warnings.push_back(concat("trace ", file->reader.file().name(),
                                   " starts before the one named before it ends; to have files "
                                   "read in the order of their times, name their folder"));
    wait_turn(std::move(file));
}

void CaptureReader::wait_turn(Pointer file) {
    _waiting.push_back(std::move(file));
    std::push_heap(_waiting.begin(), _waiting.end(), comes_later);
}

/// Makes the file with the earliest record the current one. Returns false if no record is left.
bool CaptureReader::choose_file(bool has_record) {
    const auto waiting_is_first = [&] {
        return !_waiting.empty() && (!has_record || comes_later(_current, _waiting.front()));
    };
    while (next_file_is_due(waiting_is_first() ? _waiting.front().get()
                            : has_record       ? _current.get()
                                               : nullptr))
        open_next_file();
    if (!waiting_is_first())
        return has_record;
    std::pop_heap(_waiting.begin(), _waiting.end(), comes_later);
    Pointer previous = std::exchange(_current, std::move(_waiting.back()));
    _waiting.pop_back();
    if (has_record)
        wait_turn(std::move(previous));
    return true;
}

} // namespace nearslice
