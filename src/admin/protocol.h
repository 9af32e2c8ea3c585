// The bytes on the admin socket. docs/format.md describes them. Nothing here does any I/O.
//
// The host speaks first, with a Reply that lets the client in or refuses it. The client then sends
// one Request, and gets one Reply. So a client that gives up on a host which has stalled has asked
// for nothing that could happen later.
#ifndef ONCELOG_ADMIN_PROTOCOL_H_
#define ONCELOG_ADMIN_PROTOCOL_H_

#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

#include "absl/status/statusor.h"
#include "admin/requests.h"
#include "oncelog/export.h"
#include "oncelog/stats.h"

namespace oncelog::admin {

inline constexpr std::string_view kSocketName = "admin.socket";
inline constexpr std::size_t kMostMessageBytes = 32 << 10;
// How long the client waits for the greeting, and the host for the request.
inline constexpr std::chrono::seconds kPatience(5);

// Of the LogStats, only CountersOf() and `journal_bytes` are sent, and they are set only for
// ReadCounters.
using Reply = absl::StatusOr<LogStats>;

// The fields that live only in the memory of whoever holds the log.
auto CountersOf(auto& stats) {
  return std::tie(stats.appends, stats.records_appended, stats.duplicates_dropped, stats.commits,
                  stats.aborts, stats.syncs.buckets, stats.syncs.count, stats.syncs.total,
                  stats.syncs.longest, stats.bytes_written, stats.bytes_rewritten,
                  stats.bytes_dropped_in_recovery, stats.background_errors,
                  stats.last_background_error);
}

// Errors: kTooLarge.
ONCELOG_API absl::StatusOr<std::string> EncodeRequest(const Request& request);
// It shortens long texts to fit.
ONCELOG_API std::string EncodeReply(const Reply& reply);

// Each takes all that has arrived, and gives none while the message is not whole.
// Errors: kInvalidArgument or kTooLarge for bytes that start no message, as soon as that shows;
// kUnsupported for a later release's request.
ONCELOG_API absl::StatusOr<std::optional<Request>> ParseRequest(std::string_view bytes);
ONCELOG_API absl::StatusOr<std::optional<Reply>> ParseReply(std::string_view bytes);

}  // namespace oncelog::admin

#endif  // ONCELOG_ADMIN_PROTOCOL_H_
