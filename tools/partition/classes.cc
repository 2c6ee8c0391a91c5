// `nearslice partition`: show, set and restore.
#include "base/error.hh"
#include "base/json.hh"
#include "base/text.hh"
#include "partition/daemon.hh"

#include <iomanip>

namespace nearslice {
namespace {

Json masks_json(const WayMasks &masks) {
    Json json = Json::object();
    for (const auto &[id, mask] : masks)
        json.set(concat(id), format_hex(mask));
    return json;
}

void print_json(const CatBackend &cat) {
    const CatCapabilities &capabilities = cat.capabilities();
    Json classes = Json::array();
    for (const CatClass &one : cat.classes())
        classes.push_back({{"name", one.name},
                           {"ways", masks_json(one.data)},
                           {"code_ways", masks_json(one.code)},
                           {"cpus", format_cpu_list(one.cpus)},
                           {"exclusive", one.exclusive}});
    const Json json = {{"format", 1},
                       {"backend", cat.backend()},
                       {"ways", capabilities.ways},
                       {"least_ways", capabilities.min_ways},
                       {"sparse", capabilities.sparse},
                       {"ddio_ways", format_hex(capabilities.ddio)},
                       {"most_classes", capabilities.classes},
                       {"cdp", capabilities.cdp},
                       {"cache_ids", capabilities.cache_ids},
                       {"classes", classes}};
    std::cout << json.dump() << '\n';
}

void print_picture(const CatBackend &cat) {
    const CatCapabilities &capabilities = cat.capabilities();
    const std::vector<CatClass> classes = cat.classes();
    const auto row = [&](WayMask mask, char set, const std::string &label) {
        std::cout << "  " << capabilities.picture(mask, set) << "  " << std::left
                  << std::setw(capabilities.ways / 4 + 5) << format_hex(mask) << label << '\n';
    };
    std::cout << capabilities.ways << " ways, the highest first; " << classes.size() << " of "
              << capabilities.classes << " classes; cache ids "
              << format_cpu_list(capabilities.cache_ids) << "\n\n";
    row(capabilities.ddio, 'D', "DDIO, by default");
    for (const CatClass &one : classes)
        for (const WayMasks *masks : {&one.data, &one.code}) {
            std::map<WayMask, std::vector<unsigned>> ids;
            for (const auto &[id, mask] : *masks)
                ids[mask].push_back(id);
            for (const auto &[mask, where] : ids)
                row(mask, '#',
                    concat(one.name,
                           !capabilities.cdp    ? ""
                           : masks == &one.code ? ", code"
                                                : ", data",
                           ids.size() > 1 ? ", in cache " + format_cpu_list(where) : "",
                           one.exclusive ? ", exclusive" : "",
                           one.cpus.empty() ? "" : ", CPUs " + format_cpu_list(one.cpus)));
        }
}

} // namespace

void partition_show_command(const Arguments &arguments) {
    const PartitionerOptions options = read_partitioner_options(arguments);
    const auto print = arguments.get<bool>("json") ? print_json : print_picture;
    if (options.backend != "resctrl") // starting libpqos is a change
        return print(Partitioner(options).cat());
    Journal::for_each_abandoned(false, [](const Journal &journal) {
        warn("a process has died and left " + journal.path() +
             ": run `nearslice partition restore`");
    });
    print(*open_resctrl());
}

void partition_set_command(const Arguments &arguments) {
    const StopSignals signals;
    const std::string name = arguments.get("name");
    const std::vector<unsigned> cpus = parse_cpu_list(arguments.text("cpus"));
    const std::vector<unsigned> processes = arguments.list<unsigned>("pid");
    const bool keep = arguments.get<bool>("keep");
    for (const unsigned process : processes)
        if (threads_of_process(process).empty())
            throw InputError("there is no process ", process, ": give one that is running");
    Partitioner partitioner(read_partitioner_options(arguments));
    const auto masks_of = [&](const std::string &text) {
        WayMasks masks = text.find('=') == std::string::npos
                             ? partitioner.everywhere(parse_ways(text))
                             : parse_masks(text);
        partitioner.check(masks, name);
        return masks;
    };
    const WayMasks data = masks_of(arguments.get("ways"));
    const WayMasks code =
        arguments.text("code").empty() ? WayMasks() : masks_of(arguments.text("code"));
    partitioner.check_cpus(cpus, name);

    partitioner.claim(name, arguments.get<bool>("take"));
    partitioner.set_masks(name, data, code);
    if (arguments.find("cpus"))
        partitioner.set_cpus(name, cpus);
    for (const unsigned process : processes)
        partitioner.add_process(name, process);
    if (arguments.get<bool>("dry-run"))
        return;
    if (keep)
        partitioner.keep();
    std::cerr << "Class " << name << " is set, until "
              << (keep ? "`nearslice partition restore`.\n" : "this command is stopped.\n");
    if (!keep)
        signals.wait(-1);
}

void partition_restore_command(const Arguments &arguments) {
    const StopSignals signals;
    const bool dry_run = arguments.get<bool>("dry-run");
    const unsigned journals = restore_partitions(dry_run ? &std::cout : nullptr, true);
    if (journals == 0 || !dry_run)
        std::cerr << (journals ? "All is as it was.\n" : "There is nothing to restore.\n");
}

} // namespace nearslice
