// Metron's own agent for one port, with no controller, whose receive queues have placed pools.
// It needs FastClick's metron branch. `nearslice metron agent --upstream` starts it.
//
// That agent listens on every interface, asks for no password, and runs whatever configuration it
// is sent. So it starts only in a network namespace that has nothing but loopback.

require(package "nearslice");

define($PORT 0,
       $QUEUES 1,               // one for each of DPDK's cores
       $MODE flow,              // dispatch by rules; or rss
       $HTTP_PORT 8080,
       $EAL1 "--log-level=error",   // options that the chains' processes need too, such as
       $EAL2 "--log-level=error",   // --no-pci, -wADDRESS and --file-prefix=NAME
       $EAL3 "--log-level=error",
       $LOAD_TIMER 2000000000,  // ms between readings of the chains' load. Unpatched, the agent
                                // aborts at one if a chain has died; a controller needs 1000
       $PLACEMENT auto,         // which keeps stock for secondaries; nearest places their pools
       $PROFILE "",             // from `nearslice probe`; without one, the cached one
       $OFFSET 0);              // the byte of the frame whose cache line is placed

LoopbackOnly;
HTTPServer(PORT $HTTP_PORT);

// With a DISCOVER_IP the agent would wait for a controller in spite of NODISCOVERY.
metron :: Metron(NIC nic, RX_MODE $MODE, NODISCOVERY true, LOAD_TIMER $LOAD_TIMER,
                 SLAVE_DPDK_ARGS $EAL1, SLAVE_DPDK_ARGS $EAL2, SLAVE_DPDK_ARGS $EAL3);

nic :: FromDPDKDevice($PORT, MODE $MODE, N_QUEUES $QUEUES, ACTIVE false, NUMA false)
    -> ToDPDKDevice($PORT, N_QUEUES $QUEUES);

// `nearslice run --agent` finds the pools by this name.
director :: CacheDirector(nic, SECONDARY true, PLACEMENT $PLACEMENT, OFFSET $OFFSET);
SliceInfo(PROFILE $PROFILE);
DPDKInfo(16383);
