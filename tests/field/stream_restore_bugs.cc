// Stream apps that commit correctly, but rebuild the wrong state after a restart.
#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "field/stream_bugs.h"
#include "field/stream_clients.h"
#include "oncelog/crash_point.h"

namespace oncelog::field::streams {
namespace {

// The first three apps count words: each new count goes to "counts" and to a compacted changelog.
using WordCounts = std::map<std::string, int>;

TopicPartition Changelog() { return {"changelog", 0}; }

absl::Status SetUpWordCount(Log& log) {
  RETURN_IF_ERROR(log.CreateTopic("counts"));
  RETURN_IF_ERROR(log.CreateTopic("changelog", {.compact = true}));
  return harness::Feed(log, "words", {"to", "be", "or", "to", "be"});
}

absl::Status CountWord(const StoredRecord& record, WordCounts& counts, Producer& producer) {
  const std::string word(*record.value);
  const std::string count = std::to_string(++counts[word]);
  RETURN_IF_ERROR(producer.Send("changelog", {.key = word, .value = count}));
  return producer.Send("counts", {.key = word, .value = count});
}

void ApplyChange(const StoredRecord& change, WordCounts& counts) {
  counts[std::string(*change.key)] = std::stoi(std::string(*change.value));
}

// An instance's local disk, which outlives it.
struct StateDirectory {
  WordCounts counts = {};
  std::optional<Offset> checkpoint = {};  // The last changelog record known to be in `counts`.
  bool locked = false;
};

// A word count with local state. A restarted instance gets its old directory back, and one that
// starts beside another gets a directory of its own.
Case WordCountOnDisk(absl::Status (*app)(Log&, StateDirectory&, bool), bool mended) {
  const auto directories = std::make_shared<std::deque<StateDirectory>>();
  const auto setup = [directories](Log& log) {
    directories->clear();
    return SetUpWordCount(log);
  };
  const auto life = [directories, app, mended](Log& log) {
    const auto unused = std::ranges::find(*directories, false, &StateDirectory::locked);
    StateDirectory& directory =
        unused != directories->end() ? *unused : directories->emplace_back();
    directory.locked = true;
    absl::Status status = app(log, directory, mended);
    directory.locked = false;
    return status;
  };
  return {.scenario = {.setup = setup, .app = life}};
}

// Applies the changelog from `from` to its end, and moves the checkpoint along.
absl::Status CatchUp(Log& log, StateDirectory& directory, Offset from) {
  ASSIGN_OR_RETURN(const Watermarks marks, log.WatermarksOf(Changelog()));
  return Replay(log, Changelog(), from, marks.end, [&](const StoredRecord& change) {
    ApplyChange(change, directory.counts);
    directory.checkpoint = change.offset;
  });
}

// Kafka Streams: https://github.com/apache/kafka/pull/22548
// The store takes writes before they commit, so only a checkpoint says that it can be trusted.
// Restoring leaves one behind, and nobody removes it when processing begins. The app counts a word
// and dies before the commit. The next life finds the checkpoint and keeps the store; the changelog
// has nothing to overwrite the aborted count with, so the word counts twice.
absl::Status CountWritingThrough(Log& log, StateDirectory& directory, bool mended) {
  ASSIGN_OR_RETURN(const Clients clients, Connect(log, "words", {.max_poll_records = 2}));
  if (!directory.checkpoint) {
    directory.counts.clear();
    directory.checkpoint = -1;
  }
  RETURN_IF_ERROR(CatchUp(log, directory, *directory.checkpoint + 1));
  const Offset restored = *directory.checkpoint;
  if (mended) directory.checkpoint.reset();

  RETURN_IF_ERROR(ForEachPoll(*clients.consumer, [&](const Records& records) {
    return Transact(clients, records, [&](const StoredRecord& record) {
      return CountWord(record, directory.counts, *clients.producer);
    });
  }));
  RETURN_IF_ERROR(CrashPoint("before the closing checkpoint"));
  directory.checkpoint = restored;  // All since then is committed, and harmless to apply again.
  return absl::OkStatus();
}

// Quix Streams: https://github.com/quixio/quix-streams/pull/769
// A store that has no changelog offset reports 0, as if it held the first record already. The app
// commits its first change and dies before it flushes the store, or an instance with an empty disk
// takes over. Recovery passes over that change, and the word's count starts again.
absl::Status CountFlushingAfterCommit(Log& log, StateDirectory& directory, bool mended) {
  Offset last_change = 0;
  const auto note_change = [&](const TopicPartition& to, const absl::StatusOr<Offset>& offset) {
    if (to == Changelog() && offset.ok()) last_change = *offset;
  };
  ASSIGN_OR_RETURN(const Clients clients,
                   Connect(log, "words", {.max_poll_records = 1}, {.on_delivery = note_change}));
  RETURN_IF_ERROR(CatchUp(log, directory, directory.checkpoint.value_or(mended ? -1 : 0) + 1));

  return ForEachPoll(*clients.consumer, [&](const Records& records) -> absl::Status {
    WordCounts counts = directory.counts;
    RETURN_IF_ERROR(Transact(clients, records, [&](const StoredRecord& record) {
      return CountWord(record, counts, *clients.producer);
    }));
    RETURN_IF_ERROR(CrashPoint("before the store's flush"));
    directory.counts = counts;
    directory.checkpoint = last_change;
    return absl::OkStatus();
  });
}

// kafka-flow: https://github.com/evolution-gaming/kafka-flow/issues/850
// Recovery reads up to the last stable offset, not to the end. Each life has a new transactional
// id and is fenced only by the group, so a dead one's transaction stays open until it times out.
// One life dies after a send; the second commits changes behind that open transaction; a third
// starts before the timeout, and goes on from the second's offsets without the second's counts.
absl::Status CountUnderFreshId(Log& log, int life, bool mended) {
  std::optional<WordCounts> counts;
  const auto drop_counts = [&](absl::Span<const TopicPartition>) { counts.reset(); };
  ASSIGN_OR_RETURN(const Clients clients,
                   Connect(log, "words", {.max_poll_records = 2, .on_assignment = drop_counts},
                           {.transactional_id = absl::StrCat("app-", life)}));

  return ForEachPoll(*clients.consumer, [&](const Records& records) -> absl::Status {
    if (!counts) {
      counts.emplace();
      ASSIGN_OR_RETURN(const Watermarks marks, log.WatermarksOf(Changelog()));
      RETURN_IF_ERROR(Replay(log, Changelog(), 0, mended ? marks.end : marks.last_stable,
                             [&](const StoredRecord& change) { ApplyChange(change, *counts); }));
    }
    return Transact(clients, records, [&](const StoredRecord& record) {
      return CountWord(record, *counts, *clients.producer);
    });
  });
}

bool IsPrice(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
}

// Kafka Streams: https://github.com/apache/kafka/pull/6394
// A table is restored from its own input topic. Processing drops records that do not parse, but
// restoring copies them into the table. The app passes over a malformed price, commits, and is
// restarted. The malformed price is now in the table, and the item's next change starts from it.
absl::Status ReportPriceChanges(Log& log, bool mended) {
  const TopicPartition input = {"prices", 0};
  ASSIGN_OR_RETURN(const Clients clients, Connect(log, input.topic, {.max_poll_records = 2}));
  std::map<std::string, std::string> prices;
  ASSIGN_OR_RETURN(Offsets committed, log.CommittedOffsets(kGroup));
  RETURN_IF_ERROR(Replay(log, input, 0, committed[input], [&](const StoredRecord& record) {
    if (mended && !IsPrice(*record.value)) return;
    prices[std::string(*record.key)] = *record.value;
  }));

  return ForEachPoll(*clients.consumer, [&](const Records& records) {
    return Transact(clients, records, [&](const StoredRecord& record) {
      if (!IsPrice(*record.value)) return absl::OkStatus();
      std::string& price = prices.try_emplace(std::string(*record.key), "none").first->second;
      const std::string change = price + " to " + std::string(*record.value);
      price = *record.value;
      return clients.producer->Send("changes", {.key = record.key, .value = change});
    });
  });
}

}  // namespace

Case CheckpointOutlivesRestore(bool mended) { return WordCountOnDisk(CountWritingThrough, mended); }

Case MissingOffsetTakenForZero(bool mended) {
  return WordCountOnDisk(CountFlushingAfterCommit, mended);
}

Case RestoreStopsAtOpenTransaction(bool mended) {
  const auto lives = std::make_shared<int>();
  const auto setup = [lives](Log& log) {
    *lives = 0;
    return SetUpWordCount(log);
  };
  const auto app = [lives, mended](Log& log) { return CountUnderFreshId(log, ++*lives, mended); };
  const auto one_more_word = [](Log& log) { return harness::Feed(log, "words", {"to"}); };
  return {.scenario = {.setup = setup, .app = app, .meanwhile = {one_more_word}}};
}

Case RestoreSkipsValidation(bool mended) {
  const auto setup = [](Log& log) -> absl::Status {
    RETURN_IF_ERROR(log.CreateTopic("changes"));
    return harness::Feed(log, "prices",
                         {{"tea", "3"}, {"jam", "5"}, {"tea", "n/a"}, {"jam", "6"}, {"tea", "4"}});
  };
  const auto app = [mended](Log& log) { return ReportPriceChanges(log, mended); };
  return {.scenario = {.setup = setup, .app = app}};
}

}  // namespace oncelog::field::streams
