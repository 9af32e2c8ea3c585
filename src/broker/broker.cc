#include "oncelog/broker.h"

#include <utility>

#include "base/status.h"
#include "broker/listener.h"
#include "broker/node.h"
#include "embedded/log_access.h"
#include "os/readiness.h"
#include "os/sync.h"

namespace oncelog::harness {
namespace {

absl::Status CheckStart(Log& log, const BrokerOptions& options) {
  if (options.port < 0 || options.port > UINT16_MAX) {
    return Fail(Error::kInvalidArgument, "there is no port %d; give one up to 65535, or 0 for any",
                options.port);
  }
  if (options.max_request_bytes <= 0) {
    return MakeError(Error::kInvalidArgument, "max_request_bytes must be above 0");
  }
  if (internal::LogAccess::IsSimulated(log)) {
    return MakeError(Error::kInvalidArgument,
                     "a simulated log is for one thread, and a broker has its own; serve one from "
                     "Log::OpenInMemory(), and use Broker::FailNext()");
  }
  return log.CommittedOffsets("any").status();  // Whether it is open.
}

}  // namespace

class Broker::Impl {
 public:
  Impl(Log& log, BrokerOptions options, broker::Listener listener)
      : listener_(std::move(listener)), node_(log, std::move(options), readiness_) {}

  ~Impl() { readiness_.Wake(); }

  absl::Status Start() {
    ASSIGN_OR_RETURN(const int ready, readiness_.Open());
    ASSIGN_OR_RETURN(thread_, os::Thread::Start("oncelog-broker", [this, ready] { Run(ready); }));
    return absl::OkStatus();
  }

  int port() const { return listener_.port(); }

  broker::Faults& faults() { return node_.faults(); }

 private:
  void Run(int ready) {
    while (!readiness_.woken()) {
      // Clients connect again, and repeat what they were asking.
      if (!HadMemoryFor([&] { Turn(ready); })) listener_.DisconnectAll();
    }
  }

  void Turn(int ready) {
    const os::Instant next = node_.Advance(os::Now());
    const bool has_more = listener_.Send();
    if (listener_.Await(node_, ready, has_more ? os::Now() : next)) readiness_.Lower();
  }

  os::Readiness readiness_;
  broker::Listener listener_;
  broker::Node node_;
  std::unique_ptr<os::Thread> thread_;  // Last, so that it is joined before the others go.
};

absl::StatusOr<std::unique_ptr<Broker>> Broker::Start(Log& log, BrokerOptions options) {
  return OrOutOfMemory([&]() -> absl::StatusOr<std::unique_ptr<Broker>> {
    RETURN_IF_ERROR(CheckStart(log, options));
    ASSIGN_OR_RETURN(broker::Listener listener, broker::Listener::Open(options.port));
    options.port = listener.port();
    auto impl = std::make_unique<Impl>(log, std::move(options), std::move(listener));
    RETURN_IF_ERROR(impl->Start());
    return std::unique_ptr<Broker>(new Broker(std::move(impl)));
  });
}

Broker::Broker(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Broker::~Broker() = default;

std::string Broker::address() const { return Formatted("127.0.0.1:%d", impl_->port()); }

void Broker::FailNext(Call call, Fault fault) { impl_->faults().Add(call, fault); }

int Broker::PendingFaults() const { return impl_->faults().pending(); }

}  // namespace oncelog::harness
