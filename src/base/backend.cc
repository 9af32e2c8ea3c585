#include "oncelog/backend.h"

#include "base/checks.h"
#include "base/refusals.h"
#include "base/status.h"
#include "oncelog/error.h"

namespace oncelog {

absl::Status Backend::DeleteGroup(std::string_view /*group*/) {
  return MakeError(Error::kUnsupported, "this backend cannot delete groups; let the group expire");
}

absl::StatusOr<std::string> Backend::IdentityOf(std::string_view /*topic*/) {
  return std::string();
}

absl::Status Backend::Sync() { return absl::OkStatus(); }

absl::StatusOr<std::string> Backend::HistoryAt(const TopicPartition& /*partition*/,
                                               Offset /*offset*/) {
  return std::string();
}

absl::StatusOr<Continuity> Backend::CheckHistory(const TopicPartition& /*partition*/,
                                                 Offset /*offset*/, std::string_view /*token*/) {
  return Continuity::kUnknown;
}

bool Backend::HistoryCoversRecords() const { return false; }

absl::StatusOr<std::optional<Offset>> Backend::DivergedAt(const TopicPartition& /*partition*/,
                                                          Offset /*offset*/,
                                                          std::string_view /*token*/) {
  return std::nullopt;
}

absl::Status Backend::DeleteBeforeIfSame(const TopicPartition& partition, Offset offset,
                                         std::string_view token) {
  ASSIGN_OR_RETURN(const Continuity continuity, CheckHistory(partition, offset, token));
  if (continuity == Continuity::kDiffers) return HistoryDiffers(partition, offset);
  return DeleteBefore(partition, offset);
}

absl::StatusOr<TopicOptions> Backend::OptionsOf(std::string_view topic) {
  ASSIGN_OR_RETURN(const auto topics, ListTopics());
  const auto found = topics.find(std::string(topic));
  if (found == topics.end()) return UnknownTopic(topic);
  return found->second;
}

Timestamp Backend::WallTime() {
  return std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now());
}

// NOLINTNEXTLINE(*-unnecessary-value-param): other backends keep it.
bool Backend::RunWithoutThread(std::function<bool()> /*step*/) { return false; }

absl::Status Backend::EnsureTopic(std::string_view name, const TopicOptions& options) {
  return OrOutOfMemory([&] {
    RETURN_IF_ERROR(CheckTopicName(name));
    RETURN_IF_ERROR(CheckTopicOptions(options));
    absl::StatusOr<TopicOptions> existing = OptionsOf(name);
    if (ErrorOf(existing.status()) == Error::kUnknownTopic) {
      absl::Status created = CreateTopic(name, options);
      if (ErrorOf(created) != Error::kInvalidState) return created;
      existing = OptionsOf(name);  // Somebody else may have been quicker.
      if (ErrorOf(existing.status()) == Error::kUnknownTopic) return created;
    }
    RETURN_IF_ERROR(existing.status());
    if (existing->compact == options.compact) return absl::OkStatus();
    return Fail(Error::kInvalidState,
                "topic %s exists and is %s, which cannot be changed; use another name",
                Quoted(name), existing->compact ? "compacted" : "not compacted");
  });
}

absl::Status Consumer::Pause(absl::Span<const TopicPartition> /*partitions*/) {
  return MakeError(Error::kUnsupported,
                   "this backend's consumers cannot pause; implement Pause() and Resume()");
}

absl::Status Consumer::Resume(absl::Span<const TopicPartition> /*partitions*/) {
  return absl::OkStatus();
}

void Consumer::Wakeup() {}

absl::StatusOr<int> Consumer::ReadyDescriptor() {
  return MakeError(Error::kUnsupported,
                   "this backend's consumers have no descriptor; call Poll() with a timeout");
}

}  // namespace oncelog
