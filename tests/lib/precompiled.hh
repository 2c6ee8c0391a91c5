// The headers that the build precompiles for the tests.
#include "../../lib/precompiled.hh"

#include <gtest/gtest.h>
