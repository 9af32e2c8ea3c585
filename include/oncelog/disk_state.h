// State that outgrows memory, on RocksDB. Link to oncelog::disk_state.
#ifndef ONCELOG_DISK_STATE_H_
#define ONCELOG_DISK_STATE_H_

#include <filesystem>
#include <memory>

#include "oncelog/export.h"
#include "oncelog/processor.h"

namespace oncelog {

// For ProcessorOptions::storage and InboxOptions::storage. It keeps a store for each partition's
// state under `directory`, which is created when the first is needed, so that a restart reads only
// the end of the state topic. Errors show in the run or in Inbox::Open(): kIo, kDiskFull, and
// kInvalidArgument for an empty path.
//
// A store is a cache. One that is deleted, damaged, stale, another app's or ahead of its topic is
// rebuilt from the topic. So it needs no backup, and may be deleted while the app is stopped.
//
// Thread-safe. Those who share the object share its 64 MiB of cache. Instances may share the
// directory: one that finds a store in use makes its own beside it.
//
// RocksDB starts threads, which last as long as the process and are missing in a child of fork().
// It does not survive a failed allocation.
ONCELOG_API std::shared_ptr<StateStorage> DiskState(std::filesystem::path directory);

}  // namespace oncelog

#endif  // ONCELOG_DISK_STATE_H_
