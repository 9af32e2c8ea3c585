// The host's end of the admin socket.
#ifndef ONCELOG_ADMIN_SERVER_H_
#define ONCELOG_ADMIN_SERVER_H_

#include <atomic>
#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "admin/protocol.h"
#include "oncelog/log.h"
#include "os/local_socket.h"
#include "os/sync.h"

namespace oncelog::admin {

// It never waits for a client: one that is silent has a descriptor and a small buffer until its
// time is up, or a newer one needs its place. Requests are carried out one at a time. Only
// cleaning, which takes long, gets a thread of its own if there are any.
//
// Serve() is thread-safe. The other calls are for whoever opens and closes the log.
class Server {
 public:
  static constexpr std::size_t kMostClients = 16;
  using Handler = std::function<Reply(const Request&)>;
  using Logger = std::function<void(Severity, std::string_view)>;

  // `handler` may be called until Stop().
  Server(Handler handler, std::shared_ptr<os::LocalListener> listener, Logger logger)
      : handler_(std::move(handler)), logger_(std::move(logger)), listener_(std::move(listener)) {}

  // Has a thread answer from now on. Errors: kUnavailable.
  absl::Status Start();
  // Otherwise the host does: this answers what has arrived, and returns when to call it again.
  Duration Serve();

  // Takes no more requests, and removes the socket. It must come before the log's lock is released,
  // or it would remove the next host's.
  void Withdraw();
  // After that, once the log refuses all calls: waits for the requests that are under way.
  void Stop();

 private:
  struct Client {
    os::LocalSocket socket;
    os::Peer peer;
    os::Instant deadline;  // For the whole request to arrive.
    std::string received = {};
  };

  void Run();
  // False if it lacks the memory or the descriptors to go on just now.
  bool ServeAll() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status AcceptSome() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // True if the client has yet to send its request.
  bool Hear(Client& client) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void StartCleaning(Client& client) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Carries it out, tells the logger, and returns the message for the client.
  std::string AnswerTo(const os::Peer& peer, const Request& request) const;

  const Handler handler_;
  const Logger logger_;
  std::shared_ptr<os::LocalListener> listener_;
  std::atomic<bool> withdrawn_ = false;
  std::atomic<bool> has_thread_ = false;
  std::atomic<os::Instant> due_ = os::Instant();  // For Serve(). Never, while one is under way.

  os::Mutex mutex_{os::LockRank::kAdmin};
  std::list<Client> clients_ ABSL_GUARDED_BY(mutex_);  // Oldest first.
  std::atomic<bool> is_cleaning_ = false;
  std::unique_ptr<os::Thread> cleaner_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<os::Thread> thread_;
};

}  // namespace oncelog::admin

#endif  // ONCELOG_ADMIN_SERVER_H_
