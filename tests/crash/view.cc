#include "crash/view.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_format.h"
#include "base/status.h"
#include "gtest/gtest.h"

namespace oncelog::crash {
namespace {

using Seen = View::Seen;
using State = TransactionState;
using testing::PrintToString;

constexpr std::size_t kRecentIds = 12;

absl::StatusOr<std::vector<Seen>> ReadToEnd(Log& log, const TopicPartition& partition, Offset from,
                                            const ReadOptions& options) {
  std::vector<Seen> seen;
  Records records;
  do {
    ASSIGN_OR_RETURN(from, log.Read(partition, from, records, options));
    for (const StoredRecord& record : records) {
      seen.push_back({record.offset, DigestOf(record, record.transaction)});
    }
    if (seen.size() > 100'000) return absl::InternalError("reading never ends");
  } while (!records.empty());
  return seen;
}

absl::StatusOr<View::Partition> ViewPartition(Log& log, const TopicPartition& partition,
                                              bool compact, int max_records) {
  View::Partition view;
  ASSIGN_OR_RETURN(view.marks, log.WatermarksOf(partition));
  for (const Isolation isolation :
       {Isolation::kReadCommitted, Isolation::kReadUncommitted, Isolation::kCommitOrder}) {
    if (compact && isolation == Isolation::kCommitOrder) continue;
    ASSIGN_OR_RETURN(view.records[isolation],
                     ReadToEnd(log, partition, view.marks.start, {isolation, max_records}));
  }
  return view;
}

absl::Status ViewSequences(Log& log, const Issued& issued, View& view) {
  for (auto each = issued.producers.rbegin(); each != issued.producers.rend(); ++each) {
    if (view.asked_producers.size() >= kRecentIds && !issued.named.contains(each->first)) continue;
    view.asked_producers.push_back(each->first);
    for (auto& [partition, seen] : view.partitions) {
      const auto next = log.NextSequence(each->second, partition);
      if (ErrorOf(next.status()) == Error::kUnknownProducer) break;
      ASSIGN_OR_RETURN(seen.next_sequences[each->first], next);
    }
  }
  return absl::OkStatus();
}

// The committed records that compaction may have removed, given those that it has kept.
std::set<Offset> Compactable(const Model& model, const Model::Topic& topic,
                             const Model::Partition& partition, const View::Partition& view) {
  const std::vector<Seen>& kept = view.records.at(Isolation::kReadUncommitted);
  std::set<Offset> removable;
  std::map<std::string, Offset> previous;
  std::set<std::string> keys_kept;
  for (const Model::Entry& entry : partition.entries) {
    if (entry.offset >= view.marks.last_stable) break;
    if (entry.state != State::kCommitted) continue;
    if (previous.contains(entry.key)) removable.insert(previous[entry.key]);
    previous[entry.key] = entry.offset;
    if (entry.tombstone && !keys_kept.contains(entry.key) &&
        model.now - entry.born >= topic.options.tombstone_retention &&
        entry.offset < view.marks.tombstone_horizon) {
      removable.insert(entry.offset);
    }
    if (std::ranges::binary_search(kept, entry.offset, {}, &Seen::offset)) {
      keys_kept.insert(entry.key);
    }
  }
  return removable;
}

// What a reader from the start may be given, in order.
std::vector<const Model::Entry*> Visible(const Model::Partition& partition, const Watermarks& marks,
                                         Isolation isolation) {
  std::vector<const Model::Entry*> visible;
  const Offset limit = isolation == Isolation::kReadCommitted ? marks.last_stable : marks.end;
  for (const Model::Entry& entry : partition.entries) {
    const Offset at = isolation == Isolation::kCommitOrder ? entry.decided_at : entry.offset;
    const bool shown = entry.state == State::kCommitted || isolation == Isolation::kReadUncommitted;
    if (shown && at >= marks.start && at < limit) visible.push_back(&entry);
  }
  if (isolation == Isolation::kCommitOrder) {
    std::ranges::sort(visible, {},
                      [](auto* each) { return std::pair(each->decided_at, each->offset); });
  }
  return visible;
}

std::string RecordsDifference(const std::vector<const Model::Entry*>& visible,
                              const std::set<Offset>& removable, const std::vector<Seen>& seen) {
  auto next = seen.begin();
  for (const Model::Entry* entry : visible) {
    if (next != seen.end() && next->offset == entry->offset) {
      if (next++->digest != entry->digest) return absl::StrFormat("%d is wrong", entry->offset);
    } else if (entry->state != State::kAborted && !removable.contains(entry->offset)) {
      if (next != seen.end() &&
          std::ranges::count(visible, next->offset, &Model::Entry::offset) == 0)
        break;
      return absl::StrFormat("%d is lost", entry->offset);
    }
  }
  return next == seen.end() ? "" : absl::StrFormat("%d is aborted, open or doubled", next->offset);
}

std::string MarksDifference(const Model::Partition& partition, const Watermarks& marks) {
  const Offset stable = partition.LastStable();
  const Offset highest_start = std::max(partition.start, std::min(partition.deletable, stable));
  if (marks.end == partition.end && marks.last_stable == stable && marks.start >= partition.start &&
      marks.start <= highest_start) {
    return "";
  }
  return absl::StrFormat("has %s, not start %d to %d, last stable %d, end %d", PrintToString(marks),
                         partition.start, highest_start, stable, partition.end);
}

std::string SequencesDifference(const Model& model, const Model::Partition& partition,
                                const View::Partition& view, const std::vector<ProducerId>& asked) {
  for (const ProducerId id : asked) {
    const auto known = model.producers.find(id);
    const auto batches = partition.batches.find(id);
    Sequence wanted = batches == partition.batches.end() ? 0 : NextAfter(batches->second);
    if (known == model.producers.end()) wanted = -1;
    const Sequence got = view.next_sequences.contains(id) ? view.next_sequences.at(id) : -1;
    if (got == wanted) continue;
    if (got == -1 && known->second.name.empty() && model.MayHaveExpired(known->second.used))
      continue;
    return absl::StrFormat("has producer %s at sequence %d, not %d", PrintToString(id), got,
                           wanted);
  }
  return "";
}

std::string PartitionDifference(const Model& model, const TopicPartition& name, const View& whole) {
  const View::Partition& view = whole.partitions.at(name);
  const Model::Topic& topic = model.topics.at(name.topic);
  const Model::Partition& partition = model.At(name);
  std::string difference = MarksDifference(partition, view.marks);
  if (difference.empty()) {
    difference = SequencesDifference(model, partition, view, whole.asked_producers);
  }
  if (!difference.empty()) return difference;
  std::set<Offset> removable;
  if (topic.options.compact) removable = Compactable(model, topic, partition, view);
  for (const auto& [isolation, seen] : view.records) {
    difference = RecordsDifference(Visible(partition, view.marks, isolation), removable, seen);
    if (!difference.empty()) return "under " + PrintToString(isolation) + ": offset " + difference;
  }
  return "";
}

std::string TransactionsDifference(const Model& model, const View& view) {
  std::map<TransactionId, State> undecided;
  for (const auto& [id, transaction] : model.transactions) {
    if (transaction.undecided()) undecided[id] = transaction.state;
  }
  if (undecided != view.undecided) {
    return PrintToString(view.undecided) + " are undecided, not " + PrintToString(undecided);
  }
  for (const auto& [id, state] : view.states) {
    const auto known = model.transactions.find(id);
    const State truth = known == model.transactions.end() ? State::kAborted : known->second.state;
    if (state != truth && !(state == State::kForgotten && model.MayForget(id))) {
      return "transaction " + PrintToString(id) + " is " + PrintToString(state) + ", not " +
             PrintToString(truth);
    }
  }
  return "";
}

}  // namespace

absl::StatusOr<View> View::Of(Log& log, const Issued& issued, int max_records) {
  View view;
  ASSIGN_OR_RETURN(view.topics, log.ListTopics());
  for (const auto& [name, options] : view.topics) {
    for (TopicPartition each = {name, 0}; each.partition < options.partitions; ++each.partition) {
      ASSIGN_OR_RETURN(view.partitions[each],
                       ViewPartition(log, each, options.compact, max_records));
    }
  }
  RETURN_IF_ERROR(ViewSequences(log, issued, view));
  for (const TransactionInfo& info : log.transactions().ListOpen()) {
    view.undecided[info.id] = info.state;
  }
  for (auto id = issued.transactions.rbegin();
       id != issued.transactions.rend() && view.states.size() < kRecentIds; ++id) {
    ASSIGN_OR_RETURN(view.states[*id], log.transactions().StateOf(*id));
  }
  ASSIGN_OR_RETURN(const std::vector<std::string> groups, log.ListGroups());
  for (const std::string& group : groups) {
    ASSIGN_OR_RETURN(view.groups[group], log.CommittedOffsets(group));
  }
  for (const char* name : kBookmarkNames) {
    ASSIGN_OR_RETURN(const std::optional<std::string> value, log.Bookmark(name));
    if (value) view.bookmarks[name] = *value;
  }
  return view;
}

std::string View::DifferenceFrom(const Model& model) const {
  std::map<std::string, TopicOptions> model_topics;
  for (const auto& [name, topic] : model.topics) model_topics[name] = topic.options;
  if (topics != model_topics) {
    return "the topics are " + PrintToString(topics) + ", not " + PrintToString(model_topics);
  }
  for (const auto& partition : partitions) {
    const std::string difference = PartitionDifference(model, partition.first, *this);
    if (!difference.empty()) return PrintToString(partition.first) + " " + difference;
  }
  std::map<std::string, Offsets> model_groups;
  for (const auto& [name, offsets] : groups) {
    if (model.HasPendingOffsets(name)) model_groups[name] = {};
  }
  for (const auto& [name, group] : model.groups) {
    const bool expired =
        (!groups.contains(name) || groups.at(name).empty()) && model.MayHaveExpired(group.used);
    if (!expired) model_groups[name] = group.offsets;
  }
  if (groups != model_groups) {
    return "the groups are " + PrintToString(groups) + ", not " + PrintToString(model_groups);
  }
  if (bookmarks != model.bookmarks) {
    return "the bookmarks are " + PrintToString(bookmarks) + ", not " +
           PrintToString(model.bookmarks);
  }
  return TransactionsDifference(model, *this);
}

}  // namespace oncelog::crash
