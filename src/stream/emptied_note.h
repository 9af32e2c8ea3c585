// A spool notes at its source that it deletes a topic's records. Otherwise a destination that has
// lost them, and its bookmarks too, would pass for one that the mirror has never copied to.
#ifndef ONCELOG_STREAM_EMPTIED_NOTE_H_
#define ONCELOG_STREAM_EMPTIED_NOTE_H_

#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "stream/route.h"

namespace oncelog::stream {

absl::StatusOr<bool> WasEmptied(const Route& route, const std::string& topic);
absl::Status NoteEmptied(const Route& route, const std::string& topic);

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_EMPTIED_NOTE_H_
