/* set_partition() for an x86 guest or unikernel, with no C library. It needs the right to use I/O
 * ports. It asks `nearslice partition agent` on the host, over a serial port that nothing else
 * uses.
 *
 * A request is 0x80 plus the virtual CPU's number, and then the id. The answer is 0 once that
 * CPU's thread is in the partition, or 1 for a refusal. */
#ifndef NEARSLICE_PARTITION_GUEST_H
#define NEARSLICE_PARTITION_GUEST_H

/* Set `port` and zero the rest: {0x2f8} is COM2. All virtual CPUs share one. */
struct nearslice_guest {
    unsigned short port;
    char busy;
    char awaits_answer;
    unsigned char entered[128]; /* by virtual CPU, its id plus 1 */
};

static inline unsigned char nearslice_guest_in(unsigned short port) {
    unsigned char byte;
    __asm__ volatile("inb %1, %0" : "=a"(byte) : "Nd"(port));
    return byte;
}

/* Whether a bit of the line status came on within some seconds. */
static inline int nearslice_guest_wait(const struct nearslice_guest *guest, unsigned char bit) {
    for (unsigned long polls = 0; polls < 20000000; ++polls)
        if (nearslice_guest_in(guest->port + 5) & bit)
            return 1;
    return 0;
}

static inline int nearslice_guest_send(const struct nearslice_guest *guest, unsigned char byte) {
    if (!nearslice_guest_wait(guest, 0x20))
        return 0;
    __asm__ volatile("outb %0, %1" : : "a"(byte), "Nd"(guest->port));
    return 1;
}

static inline int nearslice_guest_answer(struct nearslice_guest *guest) {
    if (!nearslice_guest_wait(guest, 0x01))
        return -1;
    guest->awaits_answer = 0;
    return nearslice_guest_in(guest->port);
}

/* The caller stays on virtual CPU `cpu`. Both numbers are below 128, and id 0 is the default class.
 * Staying in a partition costs no exit. Returns 0, or -1 if the host refuses or does not answer. */
static inline int nearslice_guest_set_partition(struct nearslice_guest *guest, unsigned cpu,
                                                unsigned id) {
    int answer = -1;
    if (cpu >= 128 || id >= 128)
        return -1;
    if (guest->entered[cpu] == id + 1)
        return 0;
    while (__atomic_test_and_set(&guest->busy, __ATOMIC_ACQUIRE))
        __asm__ volatile("pause");
    if (guest->awaits_answer) /* a late one, to an earlier request */
        nearslice_guest_answer(guest);
    if (!guest->awaits_answer && nearslice_guest_send(guest, 0x80 | cpu) &&
        nearslice_guest_send(guest, id)) {
        guest->awaits_answer = 1;
        answer = nearslice_guest_answer(guest);
    }
    guest->entered[cpu] = answer == 0 ? id + 1 : 0;
    __atomic_clear(&guest->busy, __ATOMIC_RELEASE);
    return answer == 0 ? 0 : -1;
}

#endif
