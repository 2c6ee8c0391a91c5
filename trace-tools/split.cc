#include "base/error.hh"
#include "job.hh"
#include "trace/link_layer.hh"
#include "trace/pcap.hh"

#include <deque>
#include <filesystem>
#include <iostream>

namespace nearslice {
namespace {

/// A folder that is removed again if we made it and it stays empty.
class Folder {
public:
    explicit Folder(std::filesystem::path path) : _path(std::move(path)) {
        std::error_code error;
        _made = std::filesystem::create_directories(_path, error);
        if (error)
            throw InputError("cannot create ", _path.string(), ": ", error.message(),
                             "; name another folder");
    }
    Folder(const Folder &) = delete;
    Folder &operator=(const Folder &) = delete;

    ~Folder() {
        if (std::error_code not_empty; _made)
            std::filesystem::remove(_path, not_empty);
    }

    std::string part(unsigned number) const { return _path / concat("part-", number, ".pcap"); }

private:
    std::filesystem::path _path;
    bool _made = false;
};

} // namespace

void trace_split_command(const Arguments &arguments) {
    const CaptureFiles in = arguments.list("file");
    const auto parts = arguments.get<unsigned>("parts");
    TraceJob job;
    CaptureReader reader(in, TraceJob::input_limits(arguments));
    const Folder folder(arguments.get("out"));
    if (std::filesystem::exists(folder.part(parts)))
        throw InputError(folder.part(parts), " is left from a split into more parts: "
                                             "remove those, or name another folder");
    std::deque<PcapWriter> writers;
    for (unsigned part = 0; part < parts; ++part) {
        refuse_to_overwrite(folder.part(part), in.paths());
        writers.emplace_back(folder.part(part));
    }

    std::vector<uint64_t> packets(parts);
    UnreadableRecords unreadable;
    FlowIdentifier flow_ids;
    FrameBytes frame(pcap_snap_bytes);
    for (Record record{}; reader.next(record); job.step(reader))
        if (const std::optional<FrameSize> size = to_ethernet(record, frame.data(), frame.size())) {
            const unsigned part = flow_ids.part(frame.data(), size->captured, parts);
            writers[part].write(frame.data(), std::min<uint64_t>(size->original, UINT32_MAX),
                                record.time_ns, size->captured);
            ++packets[part];
        } else {
            unreadable.add(record);
        }
    report_losses(reader, unreadable, job.packets());

    for (PcapWriter &writer : writers)
        writer.flush();
    for (unsigned part = 0; part < parts; ++part) {
        writers[part].finish();
        std::cerr << "Wrote " << packets[part] << " packets to " << folder.part(part) << '\n';
    }
}

} // namespace nearslice
