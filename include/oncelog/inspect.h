// Looking into a log's files without opening the log, and so also when they are damaged. None of
// these calls changes the log. Each reads all of it, and is thread-safe.
//
// Errors of all three: kInvalidArgument if there is no log; kUnsupported for a newer format or a
// codec that this build lacks; kIo if a file cannot be opened; kUnavailable if a live writer keeps
// replacing files as they are listed, so try again. Damage is no error, but a result. Callbacks run
// on the calling thread, and must not throw.
#ifndef ONCELOG_INSPECT_H_
#define ONCELOG_INSPECT_H_

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "oncelog/export.h"
#include "oncelog/transaction_manager.h"
#include "oncelog/types.h"

namespace oncelog {

// Bytes that are missing, cannot be read or fail their checksum.
struct Damage {
  std::string file = {};  // Within the log's directory.
  std::int64_t position = 0;
  std::int64_t bytes = 0;  // 0 if unknown.
  std::string description = {};
};

// Something that a salvaged copy lacks because of damage.
struct Loss {
  enum class Kind {
    // The offsets from `first` to `end`: records, markers, and gaps that cleaning had left. With no
    // `end`, whatever was appended from `first` on, if anything was; the copy reuses those offsets.
    kRecords,
    // A transaction that may have lost records, or did lose its outcome. The copy aborts it, so its
    // remaining records, from `first` to `end`, are only for Isolation::kReadUncommitted.
    kTransaction,
    // Changes to topics, producers, groups' offsets or bookmarks. It has no partition.
    kState,
  };
  Kind kind = Kind::kRecords;
  std::optional<TopicPartition> partition = {};
  Offset first = 0;
  std::optional<Offset> end = {};
  std::optional<TransactionId> transaction = {};
  std::string description = {};  // All of the above, for people.
};

// What a pass over the whole log found.
struct Inspection {
  std::int64_t bytes = 0;  // Of the journal's whole frames.
  // In those frames: also aborted and deleted ones that cleaning has yet to drop.
  std::int64_t records = 0;
  // After the end, from a write that a crash tore or that is under way. That is no damage.
  std::int64_t torn_bytes = 0;
  std::vector<Damage> damage = {};  // Empty for a sound log.
  std::vector<Loss> losses = {};    // Empty if the damage, such as an index's, costs nothing.
};

struct InspectOptions {
  // Called often, with the bytes read so far and about how many there are.
  std::function<void(std::int64_t done, std::int64_t total)> on_progress = {};
};

// Checks every checksum, decodes every record, and tells what SalvageLog() would lose. Works beside
// a live writer.
ONCELOG_API absl::StatusOr<Inspection> VerifyLog(const std::filesystem::path& directory,
                                                 const InspectOptions& options = {});

// Copies all that is whole into a new log in `target`, which must be missing or empty. Records keep
// their offsets; producers, groups, bookmarks and prepared transactions carry over. As in a backup,
// topics have new identities. A failure leaves `target` empty.
// Errors: also kInvalidArgument for a `target` that is not empty, which is left alone; kLocked
// while the log is open for writing; kDiskFull.
ONCELOG_API absl::StatusOr<Inspection> SalvageLog(const std::filesystem::path& directory,
                                                  const std::filesystem::path& target,
                                                  const InspectOptions& options = {});

// A batch of records, or the marker that ends a transaction in one partition.
struct JournalEntry {
  std::string_view file = {};
  std::int64_t position = 0;
  std::int64_t bytes = 0;  // A transaction's markers share theirs.
  TopicPartition partition = {};
  Offset first = 0;
  Offset end = 0;
  int records = 0;  // 0 for a marker.
  Timestamp appended = {};
  Compression compression = Compression::kNone;
  // None for an append without dedup, and for a transaction whose beginning was cleaned away.
  std::optional<ProducerId> producer = {};
  std::optional<Sequence> sequence = {};
  std::optional<TransactionId> transaction = {};
  std::optional<TransactionState> outcome = {};  // kForgotten if damage took it.
  std::string_view abort_reason = {};            // Of an abort's marker; docs/tool.md lists them.
};

// Shows `visit` each whole entry of the topics that exist, in the order of writing, and stops at
// its first error. An entry's views last for that call. Works beside a live writer.
// Errors: also `visit`'s; kInvalidArgument without one; kUnavailable if that writer cleans a file
// away before it is read, so try again.
ONCELOG_API absl::StatusOr<Inspection> DumpLog(
    const std::filesystem::path& directory,
    const std::function<absl::Status(const JournalEntry&)>& visit,
    const InspectOptions& options = {});

}  // namespace oncelog

#endif  // ONCELOG_INSPECT_H_
