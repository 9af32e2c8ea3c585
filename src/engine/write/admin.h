// Topics and bookmarks. Each is a request for the Store, and is as Log's call of the same name.
#ifndef ONCELOG_ENGINE_WRITE_ADMIN_H_
#define ONCELOG_ENGINE_WRITE_ADMIN_H_

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "engine/write_access.h"

namespace oncelog::engine {

absl::Status CreateTopic(WriteAccess& log, std::string_view name, const TopicOptions& options);
absl::Status AlterTopic(WriteAccess& log, std::string_view name, const TopicOptions& options);
absl::Status DeleteTopic(WriteAccess& log, std::string_view name);
absl::StatusOr<std::map<std::string, TopicOptions>> ListTopics(ReadAccess& log);
absl::StatusOr<TopicOptions> OptionsOf(ReadAccess& log, std::string_view topic);
// "LOG-STREAM". The tool's named loads rely on a backup changing only what precedes the dash.
absl::StatusOr<std::string> IdentityOf(ReadAccess& log, std::string_view topic);

absl::StatusOr<std::optional<std::string>> Bookmark(ReadAccess& log, std::string_view name);
absl::Status DeleteBookmark(WriteAccess& log, std::string_view name);

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_WRITE_ADMIN_H_
