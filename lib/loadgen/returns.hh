// Carries the requests that have come back from any meter's thread to the core that sent them.
#pragma once

#include "base/locks.hh"
#include "loadgen/flow_headers.hh"
#include "loadgen/stamp.hh"

#include <vector>

namespace nearslice {

class Returns {
public:
    /// The most requests that can be on their way, or waiting here, and still be recognised.
    static constexpr unsigned capacity = 1 << 17;

    struct Request {
        Stamp stamp;
        Endpoints ends; ///< as the chain has left them
    };

    /// `stream` is the sender's.
    explicit Returns(unsigned stream) : _stream(stream) {
        _posted.reserve(capacity);
        _taken.reserve(capacity);
    }

    unsigned stream() const { return _stream; }

    /// Any thread may post.
    void post(const Request &request) {
        const std::lock_guard hold(_lock);
        if (_posted.size() < capacity)
            _posted.push_back(request);
        _has_mail.store(true, std::memory_order_relaxed);
    }

    /// Returns what has been posted since the last call. Only the sender may take.
    const std::vector<Request> &take() {
        _taken.clear();
        if (_has_mail.load(std::memory_order_relaxed)) {
            const std::lock_guard hold(_lock);
            _posted.swap(_taken);
            _has_mail.store(false, std::memory_order_relaxed);
        }
        return _taken;
    }

private:
    unsigned _stream;
    SpinLock _lock;
    std::atomic<bool> _has_mail{false};
    std::vector<Request> _posted;
    std::vector<Request> _taken;
};

} // namespace nearslice
