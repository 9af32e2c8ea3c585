// Everything outside the engine that it touches: a harness replaces each part.
#ifndef ONCELOG_ENGINE_ENVIRONMENT_H_
#define ONCELOG_ENGINE_ENVIRONMENT_H_

#include <cstddef>
#include <memory>

#include "engine/interceptor.h"
#include "os/clock.h"
#include "os/file_system.h"

namespace oncelog::engine {

struct Environment {
  std::shared_ptr<os::FileSystem> files;
  std::shared_ptr<os::Clock> clock;
  std::shared_ptr<Interceptor> interceptor = {};      // Optional.
  std::shared_ptr<os::FileSystem> backup_files = {};  // Where backups go, if not to `files`.
  std::size_t compaction_keys = 450'000;              // As many as compaction keeps in memory.
  std::size_t small_state = 500'000;  // Fields that may be serialised under the store's lock.
};

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_ENVIRONMENT_H_
