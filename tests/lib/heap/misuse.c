// Breaks the rules of malloc in the way that its argument names.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static void *free_it(void *block) {
    free(block);
    return NULL;
}

int main(int argc, char **argv) {
    enum { many = 1000 };
    const char *fault = argc > 2 ? argv[1] : "";
    const size_t bytes = argc > 2 ? atoi(argv[2]) : 1;
    char *blocks[many];
    for (int i = 0; i < many; ++i)
        blocks[i] = calloc(1, bytes);
    char *block = blocks[0];

    if (!strcmp(fault, "interior")) {
        free(block + 8);
    } else if (!strcmp(fault, "realloc-interior")) {
        block = realloc(block + 8, 4);
    } else if (!strcmp(fault, "twice")) {
        free(block);
        free(block);
    } else if (!strcmp(fault, "twice-after-a-write")) {
        free(block);
        memset(block, 0, 8);
        free(block);
    } else if (!strcmp(fault, "twice-after-many")) {
        for (int i = 0; i < many; ++i)
            free(blocks[i]);
        free(block);
    } else if (!strcmp(fault, "twice-after-realloc")) {
        blocks[0] = realloc(block, 0);
        free(block);
    } else if (!strcmp(fault, "twice-across-threads")) {
        pthread_t thread;
        pthread_create(&thread, NULL, free_it, block);
        pthread_join(thread, NULL);
        free(block);
    } else if (!strcmp(fault, "overwritten-link")) {
        free(blocks[1]);
        free(block);
        *block ^= 1;
        for (int i = 0; i < many; ++i)
            blocks[i] = malloc(bytes);
    }
    return 0;
}
