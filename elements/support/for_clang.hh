// Only clang-tidy reads this file. FastClick's bound port transfer uses an extension of GCC's that
// clang cannot parse.
#pragma once

#include <click/config.h>
#undef HAVE_BOUND_PORT_TRANSFER
