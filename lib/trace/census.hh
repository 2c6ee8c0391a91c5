// What a capture holds, as it was recorded.
#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace nearslice {

struct Census {
    uint64_t packets = 0;
    uint64_t original_bytes = 0;
    uint64_t captured_bytes = 0;
    uint64_t ipv4_tcp = 0; ///< by the outermost IP header; every fragment counts
    uint64_t ipv4_udp = 0;
    std::array<uint64_t, 3> by_size{}; ///< under 100 bytes, 100 to 500, larger
    bool synthetic = false;            ///< every frame bears the label of synthesise()
    bool cut_short = false;
};

Census take_census(const std::string &path);

} // namespace nearslice
