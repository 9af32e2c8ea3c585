// Every failure is an absl::Status whose message names the cause and the cure. Programs branch on
// ErrorOf() or RemedyFor(), never on the message. Unless the error is kOutcomeUnknown, a call that
// fails has stored nothing.
#ifndef ONCELOG_ERROR_H_
#define ONCELOG_ERROR_H_

#include <iosfwd>
#include <string_view>

#include "absl/status/status.h"
#include "oncelog/export.h"

namespace oncelog {

// Each comment starts with the error's Remedy. kRetry becomes kResend where records were dropped.
enum class Error {
  kNone,
  kOther,               // kRestart. A status that oncelog did not make.
  kOutOfOrderSequence,  // kFixInput. A gap; the message gives the expected sequence.
  kSequenceReused,      // kFixInput. A recent sequence number in another batch.
  kUnknownProducer,     // kRestart. Never issued, closed or expired.
  kFenced,              // kRestart. A newer instance took over; this one must stop.
  kInvalidState,        // kFixInput. For instance a transaction call without a transactional id.
  kTransactionAborted,  // kAbortTransaction. By timeout, restart, rebalance or a failed send.
  kOutcomeUnknown,      // kRetry. It may have happened. Repeating the same call is safe.
  kOffsetOutOfRange,    // kFixInput. The records were deleted, or not written yet.
  kUnknownTopic,        // kFixInput. No such topic or partition.
  kTooLarge,            // kFixInput. Past a limit in limits.h.
  kLocked,              // kRetry. Another opener has the log.
  kClosed,              // kRestart. Closed, or inherited across fork().
  kCorrupt,             // kRestart. The message names the file and position; salvage the log.
  kDiskFull,            // kRetry, once there is room.
  kIo,                  // kRestart. The operating system reported a failure.
  kInvalidArgument,     // kFixInput. A bad name, number, option or property.
  kUnsupported,         // kFixInput. This backend, build or release cannot do it.
  kUnavailable,         // kRetry. A full queue, pending offsets, an unreachable cluster, or a
                        // lack of memory, descriptors or threads.
  kKeyReused,           // kFixInput. An Inbox knows the idempotency key from another request.
};

// kNone for an OK status.
ONCELOG_API Error ErrorOf(const absl::Status& status);

// A status for which ErrorOf() gives `error`. OK for Error::kNone.
ONCELOG_API absl::Status MakeError(Error error, std::string_view message);

// The status's message, as a std::string_view even where Abseil has its own. Valid as long as it
// is.
inline std::string_view MessageOf(const absl::Status& status) {
  return {status.message().data(), status.message().size()};
}

enum class Remedy {
  kNone,
  kRetry,             // Repeat the same call, after a pause.
  kAbortTransaction,  // Abort, rewind the consumer, and do the work again.
  kFixInput,          // The same call would fail the same way.
  kRestart,           // This handle is finished: make a new producer, or reopen the log.
  // Records that Send() had accepted outside a transaction were dropped, and repeating this call
  // will not store them. Send them again; after kOutcomeUnknown, that may store them twice.
  kResend,
};

ONCELOG_API Remedy RemedyFor(const absl::Status& status);

ONCELOG_API std::ostream& operator<<(std::ostream& out, Error error);
ONCELOG_API std::ostream& operator<<(std::ostream& out, Remedy remedy);

}  // namespace oncelog

#endif  // ONCELOG_ERROR_H_
