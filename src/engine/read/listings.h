// Who writes to a log, and which bookmarks it has. The lists may be long, so they go in slices.
#ifndef ONCELOG_ENGINE_READ_LISTINGS_H_
#define ONCELOG_ENGINE_READ_LISTINGS_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "engine/store.h"

namespace oncelog::engine {

// As Log's.
absl::StatusOr<std::vector<ProducerInfo>> ListProducers(Store& store);
absl::StatusOr<std::map<std::string, std::string>> ListBookmarks(Store& store,
                                                                 std::string_view prefix);

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_READ_LISTINGS_H_
