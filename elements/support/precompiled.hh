// The headers that the build precompiles for the elements.
#include <click/config.h>

#include "../../lib/precompiled.hh"

#include <click/args.hh>
#include <click/batchelement.hh>
#include <click/bitvector.hh>
#include <click/error.hh>
#include <click/master.hh>
#include <click/router.hh>
