// Turns a burst of requests into their replies, in place.
#pragma once

#include "chain/burst.hh"
#include "kvs/store.hh"

namespace nearslice {

/// `room` is what each buffer could hold from its IP header on. A reply's length is in its IP
/// header. Anything but a sound request is judged `bad_request`.
void serve(KvStore &store, Burst &burst, const Burst::Column<uint32_t> &room);

} // namespace nearslice
