// Topics and bookmarks. Each function is as Log's of the same name.
#ifndef ONCELOG_ENGINE_ADMIN_H_
#define ONCELOG_ENGINE_ADMIN_H_

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "engine/core.h"
#include "engine/transactions.h"

namespace oncelog::engine {

absl::Status CreateTopic(Core& core, std::string_view name, const TopicOptions& options);
absl::Status AlterTopic(Core& core, std::string_view name, const TopicOptions& options);
absl::Status DeleteTopic(Core& core, Transactions& transactions, std::string_view name);
absl::StatusOr<std::map<std::string, TopicOptions>> ListTopics(Core& core);
absl::StatusOr<TopicOptions> OptionsOf(Core& core, std::string_view topic);
// "LOG-STREAM". The tool's named loads rely on a backup changing only what precedes the dash.
absl::StatusOr<std::string> IdentityOf(Core& core, std::string_view topic);

absl::StatusOr<std::optional<std::string>> Bookmark(Core& core, std::string_view name);
absl::Status DeleteBookmark(Core& core, std::string_view name);

}  // namespace oncelog::engine

#endif  // ONCELOG_ENGINE_ADMIN_H_
