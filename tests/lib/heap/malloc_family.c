/* Prints how the malloc family behaves. Under glibc and under `nearslice exec` it must print the
 * same, except for its last line: the slices of 8 that a thousand small blocks fell in. */
#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SHOW(value) (errno = 0, show(#value, (long)(value)))

static char *early;
static volatile size_t huge = SIZE_MAX / 2 + 2;
static _Atomic int stop;

static void show(const char *what, long value) {
    printf("%s: %ld, errno %d\n", what, value, errno);
}

static void allocate_much(void) {
    for (int i = 0; i < 200; ++i)
        early = strdup("early");
}

static void before_any_library(void) {
    early = strdup("early");
    pthread_atfork(allocate_much, NULL, allocate_much);
}
__attribute__((section(".preinit_array"), used)) static void (*preinit)(void) = before_any_library;

static int is_aligned(void *block, size_t alignment) {
    const int aligned = block && (uintptr_t)block % alignment == 0;
    free(block);
    return aligned;
}

static void *churn(void *unused) {
    while (!stop) {
        void *blocks[500];
        for (int i = 0; i < 500; ++i)
            blocks[i] = malloc(i % 70);
        for (int i = 0; i < 500; ++i)
            free(blocks[i]);
    }
    return unused ? unused : strdup("from a thread that has ended");
}

int main(void) {
    void *block = NULL;
    SHOW(strcmp(early = realloc(early, 40), "early"));
    SHOW(malloc(0) != malloc(0));
    SHOW(malloc(huge) == NULL);
    SHOW(calloc(huge, 2) == NULL);
    SHOW(realloc(malloc(8), 0) == NULL);
    SHOW(realloc(malloc(8), huge) == NULL);
    SHOW(reallocarray(malloc(8), huge, 2) == NULL);
    SHOW(posix_memalign(&block, 24, 8));
    SHOW(posix_memalign(&block, 0, 8));
    SHOW(posix_memalign(&block, 64, huge));
    SHOW(malloc_usable_size(NULL));
    SHOW(is_aligned(valloc(1), 4096) && is_aligned(pvalloc(1), 4096) &&
         is_aligned(memalign(24, 1), 32));
    for (size_t bytes = 1; bytes < 200; bytes += 7) {
        free(memset(malloc(bytes), 1, bytes));
        char *text = calloc(bytes, 1);
        SHOW(text[0] + text[bytes - 1] == 0 && malloc_usable_size(text) >= bytes);
        text = realloc(memset(text, 'x', bytes), 2 * bytes);
        SHOW(text[0] + text[bytes - 1]);
        SHOW(is_aligned(realloc(text, 1), 16));
        for (size_t alignment = 8; alignment <= 256; alignment *= 2)
            SHOW(posix_memalign(&block, alignment, bytes) + is_aligned(block, alignment) +
                 is_aligned(aligned_alloc(alignment, bytes), alignment));
    }

    pthread_t thread;
    pthread_create(&thread, NULL, churn, NULL);
    for (int child = 0; child < 20; ++child) {
        int status = 0;
        fflush(stdout);
        if (fork() == 0) {
            for (int i = 0; i < 1000; ++i)
                early = strdup("in a child");
            exit(child);
        }
        wait(&status);
        SHOW(status);
    }
    stop = 1;
    pthread_join(thread, &block);
    puts(block);
    free(block);

    unsigned slices = 0;
    for (int i = 0; i < 1000; ++i)
        slices |= 1U << (uintptr_t)malloc(i % 64) / 64 % 8;
    printf("%#x\n", slices);
    return 0;
}
