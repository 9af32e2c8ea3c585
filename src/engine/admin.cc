#include "engine/admin.h"

#include <algorithm>
#include <vector>

#include "base/checks.h"
#include "base/formatted.h"
#include "base/ids.h"
#include "base/refusals.h"
#include "format/codec.h"

namespace oncelog::engine {
namespace {

absl::Status PutTopic(Core& core, std::string_view name, const TopicOptions& options) {
  ASSIGN_OR_RETURN(const format::PutTopic event, core.state->topics().DecidePut(name, options));
  RETURN_IF_ERROR(format::CheckCodec(options.compression));
  return core.Write(event);
}

template <typename Answer, typename Ask>
absl::StatusOr<Answer> AskAbout(Core& core, std::string_view topic, const Ask& ask) {
  Lock lock;
  RETURN_IF_ERROR(core.Enter(lock, Access::kRead));
  const state::Topic* found = core.state->topics().Find(topic);
  if (found == nullptr) return core.state->topics().Unknown(topic);
  Answer answer = ask(*found);
  RETURN_IF_ERROR(core.Confirm(lock));
  return answer;
}

}  // namespace

absl::Status CreateTopic(Core& core, std::string_view name, const TopicOptions& options) {
  Lock lock;
  RETURN_IF_ERROR(core.Enter(lock, Access::kWrite));
  const state::Topic* existing = core.state->topics().Find(name);
  if (existing == nullptr) {
    RETURN_IF_ERROR(PutTopic(core, name, options));
  } else if (existing->options != options) {
    return TopicExists(name, existing->options);
  }
  return core.Acknowledge(lock);
}

absl::Status AlterTopic(Core& core, std::string_view name, const TopicOptions& options) {
  Lock lock;
  RETURN_IF_ERROR(core.Enter(lock, Access::kWrite));
  if (core.state->topics().Find(name) == nullptr) return core.state->topics().Unknown(name);
  RETURN_IF_ERROR(PutTopic(core, name, options));
  return core.Acknowledge(lock);
}

absl::Status DeleteTopic(Core& core, Transactions& transactions, std::string_view name) {
  Lock lock;
  RETURN_IF_ERROR(core.Enter(lock, Access::kWrite));
  const state::Topics& topics = core.state->topics();
  if (topics.Find(name) == nullptr) return topics.Unknown(name);
  const auto in_topic = [&](const auto& entry) { return *topics.Find(entry.first).name == name; };
  std::vector<TransactionId> writers;
  for (const auto& [id, open] : core.state->transactions().open()) {
    if (std::none_of(open.first_offsets.begin(), open.first_offsets.end(), in_topic)) continue;
    if (open.prepared) {
      return Fail(Error::kInvalidState,
                  "prepared transaction %d has records in topic %s; commit or abort it first",
                  NumberOf(id), Quoted(name));
    }
    writers.push_back(id);
  }
  RETURN_IF_ERROR(transactions.AbortFor(format::DeleteTopic{std::string(name)}, writers,
                                        format::Outcome::kTopicDeleted));
  return core.Acknowledge(lock);
}

absl::StatusOr<std::map<std::string, TopicOptions>> ListTopics(Core& core) {
  Lock lock;
  RETURN_IF_ERROR(core.Enter(lock, Access::kRead));
  std::map<std::string, TopicOptions> topics;
  for (const auto& [name, topic] : core.state->topics().all()) topics[name] = topic.options;
  RETURN_IF_ERROR(core.Confirm(lock));
  return topics;
}

absl::StatusOr<TopicOptions> OptionsOf(Core& core, std::string_view topic) {
  return AskAbout<TopicOptions>(core, topic,
                                [](const state::Topic& found) { return found.options; });
}

absl::StatusOr<std::string> IdentityOf(Core& core, std::string_view topic) {
  return AskAbout<std::string>(core, topic, [&](const state::Topic& found) {
    return Formatted("%016x-%d", core.log_id, found.partitions[0].stream);
  });
}

absl::StatusOr<std::optional<std::string>> Bookmark(Core& core, std::string_view name) {
  RETURN_IF_ERROR(CheckName(name, "bookmark's name"));
  Lock lock;
  RETURN_IF_ERROR(core.Enter(lock, Access::kRead));
  std::optional<std::string> value;
  const auto& bookmarks = core.state->bookmarks();
  if (const auto found = bookmarks.find(name); found != bookmarks.end()) value = found->second;
  RETURN_IF_ERROR(core.Confirm(lock));
  return value;
}

absl::Status DeleteBookmark(Core& core, std::string_view name) {
  RETURN_IF_ERROR(CheckName(name, "bookmark's name"));
  Lock lock;
  RETURN_IF_ERROR(core.Enter(lock, Access::kWrite));
  if (core.state->bookmarks().contains(name)) {
    RETURN_IF_ERROR(core.Write(format::SetBookmark{.name = std::string(name)}));
  }
  return core.Acknowledge(lock);
}

}  // namespace oncelog::engine
