// The measurement behind `auto` placement.
#pragma once

#include "memory/dealer.hh"

namespace nearslice {

/// How much sooner, in percent, the worst-served core reads its headers as `placed` deals them
/// than as `stock` does. It overwrites part of `arena`, in which both deals lie.
///
/// The chase runs at the pool's real size and lets the caches keep what they can. Where slice
/// bits are also set bits, one slice leaves the headers a fraction of L1 and L2, and that counts.
double trial_gain_percent(Region arena, const ObjectShape &shape,
                          const std::vector<Demand> &demands, const Deal &placed,
                          const Deal &stock);

} // namespace nearslice
