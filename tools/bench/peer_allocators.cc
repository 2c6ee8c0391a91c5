#include "bench/peer_allocators.hh"

#include "base/error.hh"

#include <dlfcn.h>

namespace nearslice {
namespace {

/// Their own malloc stays private, so it does not replace this process's.
template <typename Function>
Function *from_library(const char *library, const char *package, const char *name) {
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    if (void *function = handle ? dlsym(handle, name) : nullptr)
        return reinterpret_cast<Function *>(function);
    throw Error("cannot load ", library, " (", dlerror(), "): install ", package);
}

} // namespace

AllocatorArms peer_allocators() {
    // Both align a block of these sizes to its size unasked, so their plain malloc serves.
    static auto *const je_malloc =
        from_library<void *(size_t)>("libjemalloc.so.2", "libjemalloc2", "malloc");
    static auto *const je_free =
        from_library<void(void *, size_t, int)>("libjemalloc.so.2", "libjemalloc2", "sdallocx");
    static auto *const mi_malloc =
        from_library<void *(size_t)>("libmimalloc.so.2", "libmimalloc2.0", "mi_malloc");
    static auto *const mi_free =
        from_library<void(void *)>("libmimalloc.so.2", "libmimalloc2.0", "mi_free");
    return {{"std::allocator",
             {nullptr,
              [](void *, size_t bytes) { return operator new (bytes, std::align_val_t{bytes}); },
              [](void *, void *block, size_t bytes) {
                  operator delete (block, std::align_val_t{bytes});
              }}},
            {"jemalloc",
             {nullptr, [](void *, size_t bytes) { return je_malloc(bytes); },
              [](void *, void *block, size_t bytes) { je_free(block, bytes, 0); }}},
            {"mimalloc",
             {nullptr, [](void *, size_t bytes) { return mi_malloc(bytes); },
              [](void *, void *block, size_t) { mi_free(block); }}}};
}

AllocatorArm arm_of(Heap &heap) {
    return {&heap,
            [](void *self, size_t bytes) {
                return static_cast<Heap *>(self)->try_allocate(bytes, bytes);
            },
            [](void *self, void *block, size_t) { static_cast<Heap *>(self)->release(block); }};
}

} // namespace nearslice
