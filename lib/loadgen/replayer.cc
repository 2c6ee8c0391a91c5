#include "loadgen/replayer.hh"

namespace nearslice {

Replayer::Replayer(ReplayTrace &trace, unsigned shard)
    : _timetable(trace, shard), _stream(trace.plan().first_stream + shard) {
    if (trace.plan().two_way)
        _dialogue = std::make_unique<Dialogue>(trace, shard, _timetable);
}

ReplayCounts Replayer::counts() const {
    if (_dialogue)
        return _dialogue->counts();
    ReplayCounts counts = _timetable.counts();
    counts.bytes = _bytes;
    counts.timed = _timed;
    counts.untimed = _untimed;
    return counts;
}

} // namespace nearslice
