// Requests for SliceKVS to replay, and the check of their replies.
//
// Key n is n in eight bytes, and then zeros. Its value is made from n and the id of the SET that
// wrote it, so a checker keeps only that id. A filled store has the values of id 0.
#pragma once

#include "base/json.hh"
#include "kvs/store.hh"
#include "net/burst.hh"
#include "trace/synth.hh"

namespace nearslice {

struct KvWorkload {
    uint64_t requests;
    uint32_t keys;
    double skew; ///< Zipf's exponent; 0 for uniform
    unsigned get_percent;
    unsigned delete_percent;
    unsigned value_bytes;
    uint64_t seed; ///< also decides which keys are popular
};

/// Each request has a trailer for LoadGen's stamp.
void make_requests(const KvWorkload &workload, const FrameSink &sink);

/// Sets the first `keys`. Throws InputError if they do not fit.
void fill_store(KvStore &store, uint32_t keys, unsigned value_bytes);

/// Follows the store through its replies, so it must see them all, in the order that they were
/// made.
class KvChecker {
public:
    struct Counts {
        uint64_t right = 0;
        uint64_t wrong = 0;
        uint64_t refused = 0; ///< `full` or `no_room`
        uint64_t foreign = 0; ///< no reply, or not for one of the keys
    };

    KvChecker(uint32_t keys, uint32_t filled, unsigned value_bytes);

    void check(const Burst &burst);
    const Counts &counts() const { return _counts; }

private:
    static constexpr uint32_t absent = UINT32_MAX;

    bool follow(const KvMessage &reply, uint32_t key);

    std::vector<uint32_t> _ids; ///< by key
    unsigned _value_bytes;
    Counts _counts;
};

inline Json summary(const KvChecker::Counts &counts) {
    return {{"right", counts.right},
            {"wrong", counts.wrong},
            {"refused", counts.refused},
            {"foreign", counts.foreign}};
}

} // namespace nearslice
