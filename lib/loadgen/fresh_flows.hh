// Makes each pass over a trace look like new flows.
#pragma once

#include <cstdint>

namespace nearslice {

/// Moves the higher of a TCP or UDP frame's ports, which is usually the client's, by a step for
/// each `pass` after the first. Addresses stay, so routes still match, and the two directions stay
/// a pair. The checksum is updated. A port comes round again after 64,512 passes.
void freshen_flow(uint8_t *frame, unsigned bytes, uint64_t pass);

} // namespace nearslice
