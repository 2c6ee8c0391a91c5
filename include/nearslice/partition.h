/* Cache partitions inside one program. It needs resctrl, and the right to write there. */
#ifndef NEARSLICE_PARTITION_H
#define NEARSLICE_PARTITION_H

#ifdef __cplusplus
extern "C" {
#endif

/* Makes the classes, once for the process. `plan` is like "0x00f,0x0f0" or "1=0x600,7=0x00f": ids
 * with no mask of their own take turns at the masks that have no id. A null plan is
 * $NEARSLICE_PARTITIONS, or else the lower and the upper half of the ways. The classes are removed
 * when this process ends, so a daemon opens them after it has forked. Returns 0 or -1. */
int nearslice_open_partitions(const char *plan);

/* Moves the calling thread to a partition; 0 is the default class. The first call opens them with a
 * null plan if need be. Staying in a class costs no system call, nor does failing for lack of CAT.
 * Returns the id that the thread had, or -1. */
int nearslice_set_partition(int id);

/* Why the last call of this thread failed. */
const char *nearslice_partition_error(void);

static inline int set_partition(int id) {
    return nearslice_set_partition(id);
}

#ifdef __cplusplus
}

namespace nearslice {

/// Keeps the calling thread in a partition for a scope.
class PartitionScope {
public:
    explicit PartitionScope(int id) noexcept : _previous(set_partition(id)) {}
    ~PartitionScope() {
        if (entered())
            set_partition(_previous);
    }
    PartitionScope(const PartitionScope &) = delete;
    PartitionScope &operator=(const PartitionScope &) = delete;

    bool entered() const noexcept { return _previous >= 0; }

private:
    int _previous;
};

} // namespace nearslice
#endif

#endif
