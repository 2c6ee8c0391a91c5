// The host's side of <nearslice/partition_guest.h>.
#include "base/error.hh"
#include "base/json.hh"
#include "partition/class_switcher.hh"
#include "partition/daemon.hh"

#include <cstring>
#include <nlohmann/json.hpp>
#include <sys/socket.h>
#include <sys/un.h>

namespace nearslice {
namespace {

constexpr int timeout_ms = 5000;

/// Connects to a socket of QEMU's, and tries for a while, as QEMU may still be starting.
Descriptor connect_to(const std::string &path, const StopSignals &signals) {
    constexpr int pause_ms = 20;
    sockaddr_un address{AF_UNIX, {}};
    if (path.size() >= sizeof address.sun_path)
        throw InputError("socket path ", path, " is too long: give a shorter one");
    path.copy(address.sun_path, path.size());
    for (int waited = 0;; waited += pause_ms) {
        Descriptor stream(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
        if (connect(stream, reinterpret_cast<sockaddr *>(&address), sizeof address) == 0)
            return stream;
        if (waited >= timeout_ms)
            throw Error("cannot connect to ", path, ": ", std::strerror(errno),
                        "; start QEMU with that socket as a server");
        if (signals.wait(pause_ms) == StopSignals::stop)
            throw Interrupted();
    }
}

/// Runs a QMP command, and returns its answer. It passes over the greeting and any events.
nlohmann::json ask_qemu(int monitor, const char *command, const StopSignals &signals) {
    constexpr size_t max_line_bytes = 256 << 10;
    const std::string request = Json{{"execute", command}}.dump() + '\n';
    std::string line;
    bool open = send(monitor, request.data(), request.size(), MSG_NOSIGNAL) > 0;
    for (char byte = 0; open && signals.wait(timeout_ms, monitor) == StopSignals::input;) {
        open = read(monitor, &byte, 1) == 1;
        if (byte != '\n') {
            line += byte;
            open &= line.size() <= max_line_bytes;
            continue;
        }

        if (const nlohmann::json answer = parse_json(std::exchange(line, ""), false);
            answer.contains("return"))
            return answer["return"];
    }
    throw Error("QEMU's monitor did not answer ", command,
                ": give --qmp the socket of its -qmp option");
}

} // namespace

void partition_agent_command(const Arguments &arguments) {
    const StopSignals signals;
    const PartitionPlan plan(arguments.get("partitions"));
    ClassSwitcher switcher;
    std::vector<unsigned> classes;
    for (const WayMask mask : plan.masks())
        classes.push_back(switcher.class_for(mask));

    const Descriptor serial = connect_to(arguments.get("serial"), signals);
    const Descriptor monitor = connect_to(arguments.get("qmp"), signals);
    ask_qemu(monitor, "qmp_capabilities", signals);
    std::map<unsigned, unsigned> threads; // by virtual CPU
    for (const nlohmann::json &cpu : ask_qemu(monitor, "query-cpus-fast", signals))
        threads[cpu.at("cpu-index")] = cpu.at("thread-id");

    // The guest names only a virtual CPU and an id, so it can reach no other thread or class.
    uint64_t refused = 0;
    int cpu = -1;
    for (uint8_t byte = 0;
         signals.wait(-1, serial) == StopSignals::input && read(serial, &byte, 1) == 1;)
        if (byte & 0x80) {
            cpu = byte & 0x7f;
        } else if (cpu >= 0) {
            const auto thread = threads.find(cpu);
            const int index = byte ? plan.index_of(byte) : 0;
            const bool failed = thread == threads.end() || index < 0 ||
                                !switcher.move(thread->second, byte ? classes[index] : 0);
            refused += failed;
            send(serial, &failed, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
            cpu = -1;
        }
    std::cerr << "Made " << switcher.switches() << " moves, and refused " << refused << ".\n";
}

} // namespace nearslice
