#include "port/link_watch.hh"

#include "base/cpu.hh"
#include "pool/dpdk_memory.hh"
#include "port/port.hh"

namespace nearslice {

LinkWatch::LinkWatch(uint16_t port)
    : _up(link_is_up(port)), _thread([this, port, cpus = spare_cpus()] {
          become_background_thread(cpus);
          watch(port);
      }) {}

LinkWatch::~LinkWatch() {
    _stop.set_value();
    _thread.join();
}

void LinkWatch::watch(uint16_t port) {
    constexpr std::chrono::milliseconds interval(50);
    constexpr unsigned steady_looks = 10;
    const std::future<void> stopped = _stop.get_future();
    for (unsigned looks_up = 0; stopped.wait_for(interval) == std::future_status::timeout;) {
        looks_up = link_is_up(port) ? looks_up + 1 : 0;
        if (looks_up == 0 && _up.exchange(false))
            ++_losses;
        else if (looks_up == steady_looks)
            _up = true;
    }
}

} // namespace nearslice
