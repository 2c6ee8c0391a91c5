// The formats of capture files: pcap, pcapng and ERF.
//
// They are read by hand because libpcap reads no ERF, refuses a pcapng file whose interfaces differ
// in link type or whose sections differ in byte order, and cannot tell a file cut short from a
// damaged one.
#pragma once

#include "base/error.hh"
#include "trace/capture_input.hh"
#include "trace/record.hh"

#include <memory>

namespace nearslice {

/// A format throws this with the cause alone. Its caller adds the place and the remedy.
class Damage : public Error {
public:
    using Error::Error;
};

/// Each call reads what starts the window, and moves the window past it if it is whole.
class CaptureFormat {
public:
    enum class Found { packet, no_packet, end };

    virtual ~CaptureFormat() = default;

    /// Returns false if the file ends inside its header.
    virtual bool read_header(CaptureInput &input) = 0;

    /// A packet that has no time of its own leaves that of `record` as it is.
    virtual Found read(CaptureInput &input, Record &record) = 0;
};

/// Where a header is looked for. After the start of a file, a magic number could be a packet's
/// time, so more of the header must be right.
enum class Place { file_start, between_records };

/// Each of these returns its format if the window starts with that, and otherwise nothing.
std::unique_ptr<CaptureFormat> recognise_pcap(CaptureInput &input, Place place);
std::unique_ptr<CaptureFormat> recognise_pcapng(CaptureInput &input, Place place);
/// ERF has no header, and is told by its first records. It gives them with the link type of ERF.
std::unique_ptr<CaptureFormat> recognise_erf(CaptureInput &input);

/// Replaces an ERF record by its packet. One of an unknown type keeps the link type of ERF. Returns
/// false for padding and metadata, which are no packets.
bool unwrap_erf(Record &record);

} // namespace nearslice
