#include "stream/keyed/changelog.h"

#include <algorithm>
#include <chrono>

#include "base/status.h"

namespace oncelog::stream {
namespace {

constexpr std::size_t kUnsavedRecords = 25'000;
constexpr std::size_t kUnsavedBytes = std::size_t{2} << 20;
constexpr std::size_t kMoreWhileRestoring = 16;  // Times as much. A kill leaves less than that.
constexpr Duration kUnsavedTime = std::chrono::minutes(1);

}  // namespace

absl::Status CheckKeepsState(std::string_view topic, const TopicOptions& options) {
  if (options.compact && !options.retention && !options.retention_bytes) return absl::OkStatus();
  return Fail(Error::kInvalidArgument,
              "the state topic %s must be compacted and have no retention; %s", Quoted(topic),
              options.compact ? "remove that, with AlterTopic() or `oncelog topics alter "
                                "--retention none --retention-bytes none`"
                              : "use another name, whose topic will be created");
}

absl::Status ProvideStateTopic(Backend& backend, std::string_view topic,
                               const TopicOptions& options) {
  const absl::StatusOr<TopicOptions> existing = backend.OptionsOf(topic);
  if (existing.ok()) return CheckKeepsState(topic, *existing);
  if (ErrorOf(existing.status()) != Error::kUnknownTopic) return existing.status();
  return backend.CreateTopic(topic, options);
}

Shard* Changelog::Find(const std::string& scope, int partition) const {
  const auto open = shards_.find({partition, scope});
  return open != shards_.end() ? open->second.get() : nullptr;
}

absl::StatusOr<Shard*> Changelog::Open(const std::string& scope, int partition) {
  if (Shard* const open = Find(scope, partition)) return open;
  std::unique_ptr<Database> database;
  if (storage_ != nullptr) {
    const std::string folder = scope.empty() || scope == kSharedScope ? "+shared" : scope;
    ASSIGN_OR_RETURN(database,
                     storage_->Open(Formatted("%s/%d/%s", layout_.topic, partition, folder)));
  }
  const auto shard = std::make_shared<Shard>(scope, partition, std::move(database));
  // A store whose stamp cannot be read has no mark, and so is rebuilt.
  const std::string saved = shard->state.on_disk() ? shard->state.LoadStamp().value_or("") : "";
  if (std::optional<Stamp> stamp = ParseStamp(saved); stamp && stamp->owner == OwnerOf(*shard)) {
    shard->mark = stamp->mark;
    shard->unproven = std::move(stamp);
  }
  const os::Lock lock(mutex_);
  return shards_.emplace(std::pair(partition, scope), shard).first->second.get();
}

void Changelog::Retain(absl::FunctionRef<bool(const Shard&)> wanted) {
  const auto loses_changes = [&](const auto& open) {
    return open.second->is_unsaved && !wanted(*open.second);
  };
  if (std::ranges::any_of(shards_, loses_changes)) SaveAtClose();
  decltype(shards_) closed;  // Closing a store takes long, so that comes after the unlock.
  const os::Lock lock(mutex_);
  for (auto next = shards_.begin(); next != shards_.end();) {
    const auto open = next++;
    if (!wanted(*open->second)) closed.insert(shards_.extract(open));
  }
}

void Changelog::MarkAllStale() {
  for (const auto& [id, shard] : shards_) shard->state.MarkStale();
}

absl::StatusOr<std::optional<std::string>> Changelog::Get(const std::string& scope, int partition,
                                                          std::string_view name,
                                                          std::optional<Timestamp> now) const {
  std::shared_ptr<const Shard> shard;
  {
    const os::Lock lock(mutex_);
    if (const auto open = shards_.find({partition, scope}); open != shards_.end()) {
      shard = open->second;
    }
  }
  if (shard == nullptr) {
    return Fail(Error::kUnavailable,
                "this instance has no state of partition %d; ask the one that holds it, or try "
                "again once a run has restored it",
                partition);
  }
  absl::StatusOr<std::optional<std::string>> value = shard->state.GetCommitted(name, now);
  if (!value.ok() && !shard->state.failure().ok()) need_to_catch_up_ = true;
  return value;
}

absl::Status Changelog::Check(const Shard& shard) const {
  absl::Status failure = shard.state.failure();
  if (failure.ok() || IsShortage(failure) || shard.trial != Shard::Trial::kPassed) return failure;
  return Fail(Error::kUnavailable, "a store has failed, and is being rebuilt from the topic %s: %s",
              Quoted(layout_.topic), failure.message());
}

void Changelog::OnDelivery(const TopicPartition& partition, const absl::StatusOr<Offset>& offset) {
  if (!offset.ok() || partition.topic != layout_.topic) return;
  own_writes_.NoteDelivery(partition.partition, *offset);
}

absl::Status Changelog::Send() {
  if (!enlisted_.empty()) sent_at_ = backend_.WallTime();
  for (Shard* shard : enlisted_) {
    Sent* sent = nullptr;
    const Record* record = nullptr;
    RETURN_IF_ERROR(shard->state.ForEachChange([&](const Entry& entry) {
      if (sent == nullptr) {
        sent = &sent_[shard->partition];
        own_writes_.Expect(shard->partition);
      }
      record = &encoder_.Encode(shard->scope, entry, sent_at_);
      ++sent->records;
      sent->bytes += entry.key.size() + (entry.value ? entry.value->size() : 0);
      return transactor_.producer().Send(layout_.topic, shard->partition, *record);
    }));
    if (sent != nullptr) sent->last_hash = LandmarkHash(*record);
    RETURN_IF_ERROR(Check(*shard));
  }
  return absl::OkStatus();
}

absl::Status Changelog::SendNothing(const Shard& shard) {
  own_writes_.Expect(shard.partition);
  RETURN_IF_ERROR(
      transactor_.producer().Send(layout_.topic, shard.partition, {"probe", std::nullopt}));
  return transactor_.producer().Flush();
}

void Changelog::Commit() {
  for (Shard* shard : enlisted_) {
    shard->state.Commit();
    if (shard->trial == Shard::Trial::kServeACommit) shard->trial = Shard::Trial::kSaveIt;
    const auto found = sent_.find(shard->partition);
    if (found == sent_.end()) continue;
    Sent& sent = found->second;
    if (shard->mark) MoveMark(*shard, sent);
    NoteUnsaved(*shard, std::exchange(sent.records, 0), std::exchange(sent.bytes, 0));
  }
  RollBack();
}

// The commit shows that the shard was ours, and it has all that we wrote for it. So its mark passes
// our own records and their marker unread. What others wrote in between is mostly another scope's,
// but may be a seed, and must be read to know.
void Changelog::MoveMark(Shard& shard, const Sent& sent) {
  constexpr Offset kRecordsBetweenLooks = 100'000;
  const std::optional<OwnWrites::Stretch> own = own_writes_.In(shard.partition);
  if (!own || own->last < shard.mark->next) {  // The backend did not tell, or the topic went back.
    shard.mark.reset();
    if (own) need_to_catch_up_ = shard.must_catch_up = true;
    return;
  }
  Mark& mark = *shard.mark;
  mark.landmark = {own->last, sent.last_hash};
  if (own->first <= mark.next) {
    mark.next = own->last + 2;
    mark.time = sent_at_;
  } else if (own->last >= shard.look_again_at) {
    shard.look_again_at = own->last + kRecordsBetweenLooks;
    need_to_catch_up_ = shard.must_catch_up = true;
  }
}

void Changelog::RollBack() {
  for (Shard* shard : enlisted_) {
    shard->state.RollBack();
    shard->is_in_transaction = false;
  }
  enlisted_.clear();
  sent_.clear();
}

void Changelog::NoteUnsaved(Shard& shard, std::size_t records, std::size_t bytes) {
  if (!shard.state.on_disk()) return;
  if (unsaved_records_ == 0) unsaved_since_ = backend_.WallTime();
  shard.is_unsaved = true;
  unsaved_records_ += std::max<std::size_t>(records, 1);
  unsaved_bytes_ += bytes;
}

std::string Changelog::OwnerOf(const Shard& shard) const {
  std::string owner = Formatted("%s/%d/%s/", layout_.topic, shard.partition, shard.scope);
  for (const std::string& scope : layout_.other_scopes) owner += scope + ',';
  return owner + '/' + layout_.group;
}

absl::StatusOr<std::string> Changelog::StampOf(const Shard& shard) {
  if (!shard.mark) return std::string();
  const TopicPartition partition = {layout_.topic, shard.partition};
  ASSIGN_OR_RETURN(const Watermarks marks, backend_.WatermarksOf(partition));
  ASSIGN_OR_RETURN(std::string history, backend_.HistoryAt(partition, marks.end));
  return Serialize({OwnerOf(shard), *shard.mark, marks.end, std::move(history)});
}

absl::Status Changelog::SaveIfDue(Urgency urgency) {
  if (unsaved_records_ == 0 || !transactor_.is_connected()) return absl::OkStatus();
  const std::size_t times = urgency == Urgency::kRestoring ? kMoreWhileRestoring : 1;
  const bool is_due =
      urgency == Urgency::kClosing || unsaved_records_ >= times * kUnsavedRecords ||
      unsaved_bytes_ >= times * kUnsavedBytes ||
      (urgency == Urgency::kRunning && backend_.WallTime() - unsaved_since_ >= kUnsavedTime);
  if (!is_due) return absl::OkStatus();

  std::vector<std::pair<Shard*, std::string>> stamped;
  for (const auto& [id, shard] : shards_) {
    if (!shard->is_unsaved || !shard->state.failure().ok()) continue;
    ASSIGN_OR_RETURN(std::string stamp, StampOf(*shard));
    stamped.emplace_back(shard.get(), std::move(stamp));
  }
  // A producer does not outlive its log's opening, so the history is the one that we wrote to.
  RETURN_IF_ERROR(transactor_.producer().Flush());
  // Or else a power cut could give the offsets in a stamp to other records.
  RETURN_IF_ERROR(backend_.Sync());
  for (const auto& [shard, stamp] : stamped) {
    if (!shard->state.Save(stamp).ok()) return Check(*shard);
    shard->is_unsaved = false;
    if (shard->trial == Shard::Trial::kSaveIt) shard->trial = Shard::Trial::kPassed;
  }
  unsaved_records_ = unsaved_bytes_ = 0;
  return absl::OkStatus();
}

}  // namespace oncelog::stream
