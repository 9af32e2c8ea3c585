// The parts of one open log, and its life from Open() to Close().
#ifndef ONCELOG_ENGINE_OPEN_ENGINE_H_
#define ONCELOG_ENGINE_OPEN_ENGINE_H_

#include <memory>
#include <string>

#include "admin/server.h"
#include "engine/open/follower.h"
#include "engine/open/listener.h"
#include "engine/open/lookout.h"
#include "engine/store.h"
#include "engine/upkeep/maintenance.h"
#include "engine/write/appender.h"
#include "os/sync.h"

namespace oncelog::engine {

// Producers and consumers share it with their Log, so it may outlive Close().
class Engine {
  const std::unique_ptr<Context> context_;

 public:
  static absl::StatusOr<std::shared_ptr<Engine>> Open(const Environment& environment,
                                                      const std::string& path,
                                                      const LogOptions& options);

  // Opens the admin socket if the options ask for one. It comes before the log is shared.
  absl::Status OpenAdminSocket(admin::Server::Handler handler);

  // As Log's.
  absl::StatusOr<Duration> Maintain();
  absl::Status Sync();
  absl::Status Close();

  // Stops as if the process had died.
  void Kill();

  Context& context = *context_;
  Store store;
  Maintenance maintenance{store};
  Appender appender{store, [this] { maintenance.cleaner.Reclaim(); }};
  // For a read-only log.
  Listener listener{context, follower_};
  Lookout lookout{store, listener};

 private:
  Engine(std::unique_ptr<Context> opened, std::unique_ptr<ReadAccess> log)
      : context_(std::move(opened)), store(context, std::move(log)) {}

  static absl::StatusOr<std::shared_ptr<Engine>> TryToOpen(const Environment& environment,
                                                           const std::string& path,
                                                           const LogOptions& options);
  absl::Status StartReading();
  absl::Status StartWriting();
  absl::Status SaveAll();
  void Release();

  Follower follower_{store};
  std::unique_ptr<admin::Server> admin_;  // Null without an admin socket.
  os::Mutex close_mutex_{os::LockRank::kClosing};
  // For a repeated Close(), which can mend nothing.
  absl::Status close_failure_ ABSL_GUARDED_BY(close_mutex_);
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_OPEN_ENGINE_H_
