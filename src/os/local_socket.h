// Unix sockets that are named in a directory. Nothing here reaches a network, and no call but
// AwaitReadable() waits.
#ifndef ONCELOG_OS_LOCAL_SOCKET_H_
#define ONCELOG_OS_LOCAL_SOCKET_H_

#include <sys/types.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "oncelog/export.h"
#include "os/posix.h"
#include "os/scheduler.h"

namespace oncelog::os {

// Who connected, as the kernel vouches for it.
struct Peer {
  uid_t user = 0;
  pid_t process = 0;
};

// One end of a connection.
class ONCELOG_API LocalSocket {
 public:
  // `directory` may have a path of any length. None if nobody listens there.
  // Errors: kUnavailable if too many others wait to be accepted; kIo, as for a lack of permission.
  static absl::StatusOr<std::optional<LocalSocket>> Connect(const std::string& directory,
                                                            std::string_view name);

  explicit LocalSocket(Descriptor descriptor) : descriptor_(std::move(descriptor)) {}

  int descriptor() const { return descriptor_.number(); }
  std::optional<Peer> peer() const;

  // False unless the kernel took all of it. It raises no SIGPIPE.
  bool Send(std::string_view bytes) const;
  // Adds what has arrived, until `buffer` has `most` bytes. False once the other end has left.
  bool Receive(std::string& buffer, std::size_t most) const;

 private:
  Descriptor descriptor_;
};

// Thread-safe.
class LocalListener {
 public:
  // As FileSystem::Listen().
  static absl::StatusOr<std::shared_ptr<LocalListener>> Open(const Anchor& anchor,
                                                             const std::string& directory,
                                                             std::string_view name);

  int descriptor() const { return socket_.number(); }

  // None if nobody is waiting. Errors: kUnavailable for lack of descriptors or memory; kIo.
  absl::StatusOr<std::optional<LocalSocket>> Accept() const;

  // Removes the name and refuses all who come later. The descriptor is readable from then on.
  void Withdraw() const;

 private:
  LocalListener(Descriptor directory, Descriptor socket, std::string name)
      : directory_(std::move(directory)), socket_(std::move(socket)), name_(std::move(name)) {}

  const Descriptor directory_;
  const Descriptor socket_;
  const std::string name_;
};

// Until one of them can be read or has ended, or `deadline`. It may return early.
ONCELOG_API void AwaitReadable(absl::Span<const int> descriptors, Instant deadline);

}  // namespace oncelog::os

#endif  // ONCELOG_OS_LOCAL_SOCKET_H_
