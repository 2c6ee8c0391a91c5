// Preloaded, it lets FastClick give receive queues to four threads on a smaller machine.
int numa_num_configured_cpus(void) {
    return 4;
}
