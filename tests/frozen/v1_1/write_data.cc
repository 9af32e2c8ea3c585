// The program that wrote data/, built with release 1.1. It is kept to show what those files hold.
// Never write them again.
#include <fstream>

#include "apps.h"
#include "oncelog/disk_state.h"
#include "oncelog/harness.h"
#include "plain_source.h"
#include "writing.h"

namespace oncelog::frozen {
namespace {

std::unique_ptr<Log> OpenSmall(const char* name) {
  return Log::Open(name, {.segment_bytes = 64 << 10, .background_threads = false}).value();
}

// Interleaved partitions in a full segment make an index with pieces.
void WriteWide(Log& log) {
  Ok(log.CreateTopic("wide", {.partitions = 64}));
  for (int number = 0; number < 2048; ++number) {
    Ok(log.Append({"wide", number % 64}, {{.value = std::to_string(number)}}).status());
  }
}

void WriteInbox(Log& log) {
  const InboxOptions options = {
      .name = "tally", .remember = kCentury, .storage = DiskState("store")};
  for (const char* key : {"first", "second", "third"}) {
    Ok(Inbox::Open(log, options).value()->Handle(key, "request", Tally).status());
  }
}

// The record time ends at 60 s.
void WriteOffers(Log& log) {
  for (const char* topic : {"offers", "asks", "matches"}) Ok(log.CreateTopic(topic));
  Ok(log.Append({"offers", 0}, {{"tea", "3", {}, Second(10)}, {"jam", "5", {}, Second(50)}})
         .status());
  Ok(log.Append({"asks", 0}, {{"tea", "", {}, Second(60)}}).status());
  Ok(Processor::Create(log, Matching(DiskState("store")), Match).value()->RunUntilIdle());

  Ok(harness::Feed(log, "own-offers", {{"oats", "2", Second(60)}}));
  Ok(Processor::Create(log, MatchingAlone(DiskState("store")), Match).value()->RunUntilIdle());
}

// The spool's source is put back to an earlier copy, and realigned. So its progress has a past.
void WriteMail() {
  namespace fs = std::filesystem;
  const auto near = OpenSmall("near");
  Ok(harness::Feed(*OpenSmall("log"), "mail", {"a"}));
  fs::copy("log", "earlier");
  auto log = OpenSmall("log");
  Ok(harness::Feed(*log, "mail", {"b"}));
  Ok(NewSpool(*log, *near)->RunUntilIdle());
  log.reset();
  fs::remove_all("log");
  fs::rename("earlier", "log");

  log = OpenSmall("log");
  Ok(harness::Feed(*log, "mail", {"c"}));
  Ok(NewSpool(*log, *near)->Realign("mail"));
  Ok(NewSpool(*log, *near)->RunUntilIdle());
  Ok(NewRelay(*near, *OpenSmall("far"))->RunUntilIdle());
  Ok(harness::Feed(*log, "mail", {"d"}));
}

// Two openings write the topic, and "before" is a copy from between them.
void WriteRows() {
  Ok(harness::Feed(*OpenSmall("log"), "rows", {"a"}));
  std::filesystem::copy("log", "before");
  const auto log = OpenSmall("log");
  Ok(harness::Feed(*log, "rows", {"b"}));
  Table table;
  Ok(FillTable(*log, table));
  std::ofstream("sink_progress") << table.progress;
  std::ofstream("history_token") << log->HistoryAt({"rows", 0}, 2).value();
  Ok(harness::Feed(*log, "rows", {"c"}));
}

// "a" is deleted before the mirror starts, and "wide-before" is a copy that still has it.
void WriteMany() {
  auto from = OpenSmall("wide-from");
  Ok(from->CreateTopic("many", {.partitions = kLastOfMany.partition + 1}));
  for (const char* value : {"a", "b"}) Ok(from->Append(kLastOfMany, {{.value = value}}).status());
  from.reset();
  std::filesystem::copy("wide-from", "wide-before");
  from = OpenSmall("wide-from");
  Ok(from->DeleteBefore(kLastOfMany, 1));
  Ok(CopyMany(*from, *OpenSmall("wide-to")));
  Ok(from->Append(kLastOfMany, {{.value = "c"}}).status());
}

// The sink copies two records, and then meets a source that has only one.
void WritePlainRows() {
  Table table;
  Ok(FillTableFrom("ab", table));
  std::ofstream("plain_progress") << table.progress;
  FillTableFrom("a", table).IgnoreError();
  std::ofstream("plain_progress_short") << table.progress;
}

}  // namespace
}  // namespace oncelog::frozen

int main(int argc, char** argv) {
  namespace frozen = oncelog::frozen;
  if (!frozen::Enter(argc, argv, "1.1.0")) return 2;
  frozen::WriteMail();
  frozen::WriteMany();
  frozen::WriteRows();
  frozen::WritePlainRows();
  const auto log = frozen::OpenSmall("log");
  frozen::WriteInbox(*log);
  frozen::WriteOffers(*log);
  frozen::WriteWide(*log);
  frozen::Ok(log->Clean());
  frozen::Ok(log->Close());
}
