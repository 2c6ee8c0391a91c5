#include "base/cpu.hh"
#include "pool/dpdk_memory.hh"

#include <gtest/gtest.h>

int main(int argc, char **argv) {
    testing::InitGoogleTest(&argc, argv);
    if (!GTEST_FLAG_GET(list_tests))
        nearslice::start_private_eal({nearslice::allowed_cpus().front()}, 256);
    return RUN_ALL_TESTS();
}
