#include "engine/write/admin.h"

#include <algorithm>
#include <vector>

#include "base/checks.h"
#include "base/formatted.h"
#include "base/ids.h"
#include "base/refusals.h"
#include "format/codec.h"

namespace oncelog::engine {
namespace {

absl::Status PutTopic(WriteAccess& log, std::string_view name, const TopicOptions& options) {
  ASSIGN_OR_RETURN(const format::PutTopic event, log.topics().DecidePut(name, options));
  RETURN_IF_ERROR(format::CheckCodec(options.compression));
  return log.Write(event);
}

}  // namespace

absl::Status CreateTopic(WriteAccess& log, std::string_view name, const TopicOptions& options) {
  const state::Topic* existing = log.topics().Find(name);
  if (existing == nullptr) return PutTopic(log, name, options);
  return existing->options == options ? absl::OkStatus() : TopicExists(name, existing->options);
}

absl::Status AlterTopic(WriteAccess& log, std::string_view name, const TopicOptions& options) {
  if (log.topics().Find(name) == nullptr) return log.topics().Unknown(name);
  return PutTopic(log, name, options);
}

absl::Status DeleteTopic(WriteAccess& log, std::string_view name) {
  const state::Topics& topics = log.topics();
  const state::Topic* topic = topics.Find(name);
  if (topic == nullptr) return topics.Unknown(name);
  const auto is_settled = [](const state::Partition& partition) { return partition.open.empty(); };
  if (std::ranges::all_of(topic->partitions, is_settled)) {
    return log.Write(format::DeleteTopic{std::string(name)});
  }
  const auto in_topic = [&](const auto& entry) { return *topics.Find(entry.first).name == name; };
  std::vector<TransactionId> writers;
  for (const auto& [id, open] : log.state().transactions().open()) {
    if (std::none_of(open.first_offsets.begin(), open.first_offsets.end(), in_topic)) continue;
    if (open.prepared) {
      return Fail(Error::kInvalidState,
                  "prepared transaction %d has records in topic %s; commit or abort it first",
                  NumberOf(id), Quoted(name));
    }
    writers.push_back(id);
  }
  return log.AbortFor(format::DeleteTopic{std::string(name)}, writers,
                      format::Outcome::kTopicDeleted);
}

absl::StatusOr<std::map<std::string, TopicOptions>> ListTopics(ReadAccess& log) {
  std::map<std::string, TopicOptions> topics;
  for (const auto& [name, topic] : log.topics().all()) topics[name] = topic.options;
  return topics;
}

absl::StatusOr<TopicOptions> OptionsOf(ReadAccess& log, std::string_view topic) {
  const state::Topic* found = log.topics().Find(topic);
  if (found == nullptr) return log.topics().Unknown(topic);
  return found->options;
}

absl::StatusOr<std::string> IdentityOf(ReadAccess& log, std::string_view topic) {
  const state::Topic* found = log.topics().Find(topic);
  if (found == nullptr) return log.topics().Unknown(topic);
  return Formatted("%016x-%d", log.context().log_id, found->partitions[0].stream);
}

absl::StatusOr<std::optional<std::string>> Bookmark(ReadAccess& log, std::string_view name) {
  RETURN_IF_ERROR(CheckName(name, "bookmark's name"));
  const auto& bookmarks = log.state().bookmarks();
  const auto found = bookmarks.find(name);
  return found != bookmarks.end() ? std::optional(found->second) : std::nullopt;
}

absl::Status DeleteBookmark(WriteAccess& log, std::string_view name) {
  RETURN_IF_ERROR(CheckName(name, "bookmark's name"));
  if (!log.state().bookmarks().contains(name)) return absl::OkStatus();
  return log.Write(format::SetBookmark{.name = std::string(name)});
}

}  // namespace oncelog::engine
