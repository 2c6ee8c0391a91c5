// For ./dev sanitize. Click's Vector asks aligned_alloc for sizes that are no multiple of the
// alignment, which C17 allows and ASan refuses.
#include <malloc.h>

void *aligned_alloc(size_t alignment, size_t size) {
    return memalign(alignment, size);
}
