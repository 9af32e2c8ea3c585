// Bringing a shard up to date with its topic.
#ifndef ONCELOG_STREAM_KEYED_RESTORE_H_
#define ONCELOG_STREAM_KEYED_RESTORE_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "stream/keyed/changelog.h"

namespace oncelog::stream {

// Called after each step of reading the state topic, which may take long. False gives the read up.
using GoOn = absl::FunctionRef<absl::StatusOr<bool>()>;

// Reads what the shard lacks, or all of the topic if what it has cannot be shown to be the topic's.
// True once the shard is ready, and false if `go_on` gives up; a later call goes on from there.
//
// Call it outside a transaction, and only once no earlier owner can commit any more.
// Errors: as EntryDecoder::Verdict() and Changelog::Check(); and the backend's own.
absl::StatusOr<bool> CatchUp(Changelog& changelog, Shard& shard, GoOn go_on);

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_KEYED_RESTORE_H_
