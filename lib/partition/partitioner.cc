#include "partition/partitioner.hh"

#include "base/error.hh"
#include "base/text.hh"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <iostream>

namespace nearslice {
namespace {

/// Starts as `real` is, and prints each change instead of making it.
class DryRun : public CatBackend {
public:
    DryRun(std::unique_ptr<CatBackend> real, std::ostream &out)
        : _real(std::move(real)), _classes(_real->classes()), _out(out) {}

    const char *backend() const override { return _real->backend(); }
    const CatCapabilities &capabilities() const override { return _real->capabilities(); }
    std::vector<CatClass> classes() const override { return _classes; }
    std::vector<unsigned> threads_of(const std::string &name) const override {
        return _real->threads_of(name);
    }

    void create(const std::string &name) override {
        _out << "would create class " << name << '\n';
        _classes.push_back({name, _classes[0].data, _classes[0].code});
    }

    void remove(const std::string &name) override { _out << "would remove class " << name << '\n'; }

    void set_masks(const std::string &name, const WayMasks &data, const WayMasks &code) override {
        _out << "would set " << name << " to " << format_masks(data)
             << (code.empty() ? "" : ", and its code to ") << format_masks(code) << '\n';
    }

    void set_cpus(const std::string &name, const std::vector<unsigned> &cpus) override {
        _out << "would give " << name << (cpus.empty() ? " no CPUs" : " CPUs ")
             << format_cpu_list(cpus) << '\n';
    }

    bool add_thread(const std::string &name, unsigned thread) override {
        _out << "would move thread " << thread << " to " << name << '\n';
        return true;
    }

private:
    std::unique_ptr<CatBackend> _real;
    std::vector<CatClass> _classes;
    std::ostream &_out;
};

std::unique_ptr<CatBackend> open_cat(const std::string &backend, std::ostream *dry_run) {
    if (backend != "resctrl" && backend != "pqos")
        throw InputError("unknown back end ", quote(backend), ": use resctrl or pqos");
    if (dry_run && backend == "pqos")
        throw InputError("starting libpqos claims classes, so it has no dry run: use resctrl");
    std::unique_ptr<CatBackend> cat = backend == "pqos" ? open_pqos() : open_resctrl();
    return dry_run ? std::make_unique<DryRun>(std::move(cat), *dry_run) : std::move(cat);
}

void switch_ddio(const RootPort &port, bool on, std::ostream *dry_run) {
    if (dry_run)
        *dry_run << "would turn DDIO " << (on ? "on" : "off") << " at port " << port.address()
                 << '\n';
    else
        port.set_ddio(on);
}

/// Returns the CPUs that a step gives back. Those that another owner has taken since stay with it.
std::vector<unsigned> free_cpus(const CatBackend &cat, const Undo &step) {
    std::vector<unsigned> cpus = parse_cpu_list(step.value);
    for (const CatClass &other : cat.classes())
        if (other.name != default_class && other.name != step.subject)
            for (const unsigned cpu : other.cpus)
                cpus.erase(std::remove(cpus.begin(), cpus.end(), cpu), cpus.end());
    return cpus;
}

void undo_step(const Undo &step, CatBackend &cat) {
    const Descriptor lock = cat.lock();
    const size_t slash = step.value.find('/');
    if (!cat.find(step.subject))
        return;
    if (step.action == "remove")
        cat.remove(step.subject);
    else if (step.action == "masks")
        cat.set_masks(step.subject, parse_masks(step.value.substr(0, slash)),
                      parse_masks(step.value.substr(slash + 1)));
    else if (step.action == "cpus")
        cat.set_cpus(step.subject, free_cpus(cat, step));
    else if (step.action != "thread")
        throw Error("step ", quote(step.action), " is unknown");
    else // only if it is still there, as its id may have been used again
        for (const unsigned thread : cat.threads_of(step.subject))
            if (concat(thread) == step.value)
                cat.add_thread(default_class, thread);
}

/// Each step may be taken twice, so a process that dies here loses nothing.
void undo_journal(Journal &journal, std::unique_ptr<CatBackend> cat, std::ostream *dry_run) {
    std::string failure;
    for (auto step = journal.steps().rbegin(); step != journal.steps().rend(); ++step)
        try {
            if (step->action == "ddio") {
                switch_ddio(RootPort::of(step->subject), step->value == "on", dry_run);
                continue;
            }
            if (!cat || cat->backend() != step->backend) {
                cat.reset();
                cat = open_cat(step->backend, dry_run);
            }
            undo_step(*step, *cat);
        } catch (const std::exception &error) {
            failure = error.what();
        }
    if (!failure.empty())
        throw Error("not all was undone: ", failure);
    if (!dry_run)
        journal.discard();
}

} // namespace

unsigned restore_partitions(std::ostream *dry_run, bool kept_too) {
    unsigned journals = 0;
    Journal::for_each_abandoned(kept_too, [&](Journal &journal) {
        for (const Undo &step : journal.steps())
            if (journal.is_held_elsewhere(step.subject))
                throw Error("a running process has changed ", step.subject,
                            " since, and must end first");
        undo_journal(journal, nullptr, dry_run);
        ++journals;
    });
    return journals;
}

Partitioner::Partitioner(const PartitionerOptions &options) : _dry_run(options.dry_run) {
    if (restore_partitions(_dry_run, false) > 0 && !_dry_run)
        std::cerr << "nearslice: undid the partitions of a process that had died\n";
    try {
        if (options.backend == "pqos" && access((resctrl_folder() + "/info").c_str(), F_OK) == 0) {
            const std::unique_ptr<CatBackend> kernel = open_resctrl();
            for (unsigned number = 1; number < kernel->capabilities().classes; ++number)
                if (!kernel->find(concat("COS", number))) // libpqos is about to make it
                    note({"remove", "resctrl", "", concat("COS", number)});
        }
        _cat = open_cat(options.backend, _dry_run);
    } catch (...) {
        undo_all();
        throw;
    }
}

Partitioner::~Partitioner() {
    undo_all();
}

void Partitioner::undo_all() noexcept {
    try {
        undo_journal(_journal, std::move(_cat), _dry_run);
    } catch (const std::exception &error) {
        std::cerr << "nearslice: warning: " << error.what()
                  << "; run `nearslice partition restore`\n";
    }
}

void Partitioner::note(const Undo &undo) {
    if (!_dry_run && !_created.count(undo.subject))
        _journal.add(undo);
}

WayMasks Partitioner::everywhere(WayMask mask) const {
    WayMasks masks;
    for (const unsigned id : _cat->capabilities().cache_ids)
        masks[id] = mask;
    return masks;
}

void Partitioner::check(const WayMasks &masks, const std::string &name) const {
    const std::vector<CatClass> classes = _cat->classes();
    for (const auto &[id, mask] : masks) {
        if (!classes[0].data.count(id))
            throw InputError("there is no cache with id ", id, ": use ",
                             format_cpu_list(_cat->capabilities().cache_ids));
        _cat->capabilities().check(mask);
        for (const CatClass &other : classes)
            for (const WayMasks &held : {other.data, other.code})
                if (other.exclusive && other.name != name && held.count(id) && held.at(id) & mask)
                    throw InputError("mask ", format_hex(mask), " overlaps ",
                                     format_hex(held.at(id)), ", which class ", other.name,
                                     " holds exclusively: give other ways");
    }
}

void Partitioner::check_cpus(const std::vector<unsigned> &cpus, const std::string &name) const {
    const std::vector<CatClass> classes = _cat->classes();
    for (const unsigned cpu : cpus) {
        const auto holder = std::find_if(classes.begin(), classes.end(), [&](const CatClass &one) {
            return std::count(one.cpus.begin(), one.cpus.end(), cpu);
        });
        if (holder == classes.end())
            throw InputError("CPU ", cpu, " is absent or offline: give another");
        if (is_foreign(*holder) && holder->name != name)
            throw InputError("CPU ", cpu, " is in another owner's class, ", holder->name,
                             ": give another");
    }
}

void Partitioner::claim(const std::string &name, bool take) {
    const auto plain = [](unsigned char letter) {
        return std::isalnum(letter) || std::strchr("-_.", letter);
    };
    if (name.empty() || name[0] == '.' || !std::all_of(name.begin(), name.end(), plain) ||
        name == "info" || name.rfind("mon_", 0) == 0)
        throw InputError(quote(name), " cannot name a class: use letters, digits and dashes");
    const Descriptor lock = _cat->lock();
    if (_journal.is_held_elsewhere(name))
        throw InputError("a running nearslice process has changed class ", name, ": stop it first");
    if (const std::optional<CatClass> there = _cat->find(name)) {
        if (is_foreign(*there) && !there->vacant && !take)
            throw InputError("class ", name,
                             " exists, and may be another owner's: give a new name, or --take it");
    } else {
        if (std::string(_cat->backend()) == "resctrl" &&
            _cat->classes().size() >= _cat->capabilities().classes)
            throw Error("all ", _cat->capabilities().classes,
                        " classes are in use: free one, or use fewer");
        note({"remove", _cat->backend(), "", name});
        _cat->create(name);
        _created.insert(name);
    }
    _claimed.insert(name);
}

std::vector<std::string> Partitioner::claim_new(unsigned count) {
    std::vector<std::string> names;
    const std::vector<CatClass> classes = _cat->classes();
    for (const CatClass &one : classes)
        if (one.vacant && is_foreign(one))
            names.push_back(one.name);
    for (size_t number = classes.size(); number < _cat->capabilities().classes; ++number)
        names.push_back(concat("nearslice-", getpid(), '-', _claimed.size() + names.size()));
    if (names.size() < count)
        throw Error("only ", names.size(), " of ", _cat->capabilities().classes,
                    " classes are free, and ", count, " are needed: free some, or use fewer");
    names.resize(count);
    for (const std::string &name : names)
        claim(name);
    return names;
}

void Partitioner::set_masks(const std::string &name, const WayMasks &data, const WayMasks &code) {
    if (!code.empty() && !_cat->capabilities().cdp)
        throw InputError("code has ways of its own only with CDP: mount resctrl with -o cdp");
    const Descriptor lock = _cat->lock();
    check(data, name);
    check(code, name);
    if (const std::optional<CatClass> old = _created.count(name) ? std::nullopt : _cat->find(name))
        note({"masks", _cat->backend(), format_masks(old->data) + '/' + format_masks(old->code),
              name});
    _cat->set_masks(name, data, code.empty() && _cat->capabilities().cdp ? data : code);
}

void Partitioner::set_cpus(const std::string &name, const std::vector<unsigned> &cpus) {
    if (name == default_class)
        throw InputError("the default class has all CPUs that no other has: give them to another");
    const Descriptor lock = _cat->lock();
    check_cpus(cpus);
    if (const std::optional<CatClass> old = _created.count(name) ? std::nullopt : _cat->find(name))
        note({"cpus", _cat->backend(), format_cpu_list(old->cpus), name});
    _cat->set_cpus(name, cpus);
}

void Partitioner::check_process(unsigned process) const {
    const std::vector<unsigned> threads = threads_of_process(process);
    for (const CatClass &other : _cat->classes())
        if (is_foreign(other))
            for (const unsigned thread : _cat->threads_of(other.name))
                if (std::count(threads.begin(), threads.end(), thread))
                    throw InputError("process ", process, " is in another owner's class, ",
                                     other.name, ": take it out first");
}

void Partitioner::add_process(const std::string &name, unsigned process) {
    const Descriptor lock = _cat->lock();
    check_process(process);
    // A thread that starts meanwhile inherits its class from one that may not have moved yet.
    std::set<unsigned> moved;
    const std::vector<unsigned> there = _cat->threads_of(name);
    for (int pass = 0; pass < 3; ++pass)
        for (const unsigned thread : threads_of_process(process))
            if (moved.insert(thread).second && !std::count(there.begin(), there.end(), thread)) {
                note({"thread", _cat->backend(), concat(thread), name});
                _cat->add_thread(name, thread);
            }
}

void Partitioner::set_ddio(const RootPort &port, bool on) {
    if (!_dry_run)
        note({"ddio", "pci", port.ddio() ? "on" : "off", port.address()});
    switch_ddio(port, on, _dry_run);
}

std::vector<unsigned> threads_of_process(unsigned process) {
    std::vector<unsigned> threads;
    std::error_code ended;
    for (std::filesystem::directory_iterator entry(concat("/proc/", process, "/task"), ended), end;
         !ended && entry != end; entry.increment(ended))
        threads.push_back(parse_unsigned(entry->path().filename().string(), INT32_MAX).value_or(0));
    return threads;
}

} // namespace nearslice
