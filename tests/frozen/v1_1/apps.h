// The apps whose state is in data/.
#ifndef ONCELOG_TESTS_FROZEN_V1_1_APPS_H_
#define ONCELOG_TESTS_FROZEN_V1_1_APPS_H_

#include <chrono>
#include <memory>
#include <string>
#include <utility>

#include "oncelog/oncelog.h"

namespace oncelog::frozen {

inline constexpr Duration kCentury = std::chrono::days(36'500);

inline Timestamp Second(int number) { return Timestamp(std::chrono::seconds(number)); }

// Each new request adds a stroke to the tally, and its answer is the tally.
inline absl::StatusOr<std::string> Tally(Context& context) {
  const std::string tally = context.Get("tally").value_or("") + "I";
  absl::Status status = context.Put("tally", tally);
  status.Update(context.PutFor("last", tally, kCentury));
  if (!status.ok()) return status;
  return tally;
}

// A record of "offers" holds for 100 s of record time, and a timer reports its end. A record of
// "asks" gets the offer with its key.
inline absl::Status Match(const StoredRecord& record, Context& context) {
  if (record.topic == "asks") {
    return context.Send("matches", {record.key, context.Get(*record.key).value_or("none")});
  }
  constexpr std::chrono::seconds kLifetime(100);
  absl::Status status = context.PutFor(*record.key, *record.value, kLifetime);
  status.Update(context.SetTimer(*record.key, context.Now() + kLifetime));
  return status;
}

inline ProcessorOptions Matching(std::shared_ptr<StateStorage> storage) {
  const auto end = [](std::string_view name, Timestamp at, Context& context) {
    return context.Send("matches",
                        {name, "ended at " + std::to_string(at.time_since_epoch().count())});
  };
  return {.group = "matchers",
          .transactional_id = "matcher-1",
          .inputs = {"offers", "asks"},
          .state_topic = "matcher-state",
          .share_state = true,
          .order_by_timestamp = true,
          .time = TimeSource::kRecords,
          .on_timer = end,
          .storage = std::move(storage)};
}

// The same app with a state of one input's own, and its timers and time under other keys.
inline ProcessorOptions MatchingAlone(std::shared_ptr<StateStorage> storage) {
  ProcessorOptions options = Matching(std::move(storage));
  options.group = options.transactional_id = "loner";
  options.inputs = {"own-offers"};
  options.state_topic = "loner-state";
  options.share_state = false;
  return options;
}

// A database of two strings.
struct Table {
  std::string rows = {};
  std::string progress = {};
};

inline absl::Status FillTable(Backend& source, Table& table) {
  const auto write = [&](const Records& records, Sink::Advance advance) {
    const absl::StatusOr<std::string> progress = advance(table.progress);
    if (!progress.ok()) return progress.status();
    for (const StoredRecord& record : records) table.rows += *record.value;
    table.progress = *progress;
    return absl::OkStatus();
  };
  return Sink::Create(source, {.topics = {"rows"}}, write).value()->RunUntilIdle();
}

// From "log" to "near".
inline std::unique_ptr<Mirror> NewSpool(Backend& from, Backend& to) {
  return Mirror::Create(from, to, {.name = "spool", .topics = {"mail"}, .delete_after_copy = true})
      .value();
}

// From "near" to "far".
inline std::unique_ptr<Mirror> NewRelay(Backend& from, Backend& to) {
  return Mirror::Create(from, to, {.name = "relay", .topics = {"mail"}}).value();
}

// From "wide-from" to "wide-to". A partition past the 128th has its progress in a second bookmark.
inline const TopicPartition kLastOfMany = {"many", 129};
inline absl::Status CopyMany(Backend& from, Backend& to) {
  return Mirror::Create(from, to, {.name = "wide"}).value()->RunUntilIdle();
}

}  // namespace oncelog::frozen

#endif  // ONCELOG_TESTS_FROZEN_V1_1_APPS_H_
