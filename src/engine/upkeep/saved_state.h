// The state as the bytes of a checkpoint, without keeping the store's lock for long. A small state
// is serialised under the lock. A large one is built a second time without it, from the last
// checkpoint and the frames since, as recovery would. For that while it takes twice its memory.
#ifndef ONCELOG_ENGINE_UPKEEP_SAVED_STATE_H_
#define ONCELOG_ENGINE_UPKEEP_SAVED_STATE_H_

#include <optional>
#include <string>

#include "engine/read_access.h"

namespace oncelog::engine {

// None if that would take more than a few milliseconds.
std::optional<std::string> SerializeIfSmall(const ReadAccess& log);

// The state at `end`, up to which the files must hold the journal and `view` must show it. It needs
// no lock. None if memory is short, or a file is damaged, unreadable or cleaned away, or the log
// closes: the state under the lock is then the only one there is.
std::optional<std::string> RebuildState(const Context& context, const storage::View& view,
                                        Position end);

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_UPKEEP_SAVED_STATE_H_
