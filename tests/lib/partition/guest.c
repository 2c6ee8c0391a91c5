/* A whole multiboot guest. It prints a character for each request, and ends QEMU. */
#include <nearslice/partition_guest.h>

__asm__(".text\n"
        ".align 4\n"
        ".long 0x1badb002, 0, -0x1badb002\n"
        ".globl _start\n"
        "_start: mov $0x80000, %esp\n"
        "call run\n");

static void out(unsigned short port, char byte) {
    __asm__ volatile("outb %0, %1" : : "a"(byte), "Nd"(port));
}

void run(void) {
    static struct nearslice_guest guest = {.port = 0x3f8};
    static const unsigned requests[][2] = {{0, 1}, {0, 1}, {0, 2}, {0, 9}, {5, 1}, {1, 2}, {0, 0}};
    for (unsigned i = 0; i < sizeof requests / sizeof *requests; ++i)
        out(0xe9,
            nearslice_guest_set_partition(&guest, requests[i][0], requests[i][1]) ? 'n' : 'y');
    out(0xf4, 0);
}
