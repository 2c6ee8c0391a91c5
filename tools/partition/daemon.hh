// What the commands that change cache partitions share.
#pragma once

#include "base/descriptor.hh"
#include "command.hh"
#include "partition/partitioner.hh"

#include <array>
#include <csignal>
#include <iostream>
#include <poll.h>
#include <sys/signalfd.h>

namespace nearslice {

/// From now on, signals that would end the process wait until it asks, so that it can undo first.
class StopSignals {
public:
    StopSignals() {
        sigset_t set;
        sigemptyset(&set);
        for (const int number :
             {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGUSR1, SIGUSR2, SIGALRM}) {
            struct sigaction action {};
            if (sigaction(number, nullptr, &action) == 0 &&
                (number != SIGHUP || action.sa_handler != SIG_IGN))
                sigaddset(&set, number);
        }
        sigprocmask(SIG_BLOCK, &set, nullptr);
        _signals = Descriptor(signalfd(-1, &set, SFD_CLOEXEC));
    }

    enum Woken { stop, input, timeout };

    /// Waits for a signal, or for input on `file`. There is no timeout if `milliseconds` is
    /// negative.
    Woken wait(int milliseconds, int file = -1) const {
        std::array<pollfd, 2> files = {{{_signals, POLLIN, 0}, {file, POLLIN, 0}}};
        while (poll(files.data(), files.size(), milliseconds) < 0) {
        }
        return files[0].revents ? stop : files[1].revents ? input : timeout;
    }

private:
    Descriptor _signals;
};

/// Reads the arguments backend and dry-run.
inline PartitionerOptions read_partitioner_options(const Arguments &arguments) {
    return {arguments.get("backend"), arguments.get<bool>("dry-run") ? &std::cout : nullptr};
}

} // namespace nearslice
