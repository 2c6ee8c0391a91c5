// Reads the two formats in which slice functions are published. docs/formats.md describes them.
#pragma once

#include "slice/function.hh"

namespace nearslice {

/// One file in the format of Morgan et al., or McCalpin's masks file and its base sequence.
SliceFunction import_function(const std::string &path, const std::string &sequence_path);

} // namespace nearslice
