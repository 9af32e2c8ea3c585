// What scripts depend on: the commands, their flags, the exit codes and the JSON fields. A release
// may add to these, and never changes or removes one.
#include <filesystem>
#include <map>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "cli/shell.h"
#include "support/child.h"

namespace oncelog::test {
namespace {

using Contract = ShellTest;

// Matches exactly this line, in which # stands for any whole number, and * for any text.
auto IsLine(const std::string& json) {
  return testing::MatchesRegex(absl::StrReplaceAll(json, {{"[", "\\["},
                                                          {"]", "\\]"},
                                                          {"{", "\\{"},
                                                          {"}", "\\}"},
                                                          {"#", "[0-9]+"},
                                                          {"*", "[^\"]+"}}) +
                               "\n");
}

TEST_F(Contract, EachCommandHasItsFlagsAndExamples) {
  const std::string topic_flags = "partitions retention retention-bytes tombstone-retention ";
  const std::map<std::string, std::string> commands = {
      {"", "version "},
      {"produce",
       "compression file json key-separator name partition partitions raw repartition "
       "whole-lines "},
      {"consume", "count follow from-offset from-time isolation json key-separator partition raw "},
      {"topics", "json "},
      {"topics create", "compact compression " + topic_flags},
      {"topics alter", "compression " + topic_flags},
      {"topics delete", ""},
      {"groups", "json "},
      {"groups reset", "json partition to-offset to-time topic "},
      {"groups delete", ""},
      {"transactions", "json "},
      {"transactions commit", ""},
      {"transactions abort", "if-open "},
      {"producers", "json "},
      {"bookmarks", "json "},
      {"stats", "json prometheus "},
      {"backup", "json "},
      {"clean", "json "},
      {"dump", "json partition "},
      {"verify", "json "},
      {"salvage", "json "},
      {"broker", "port topic "},
      {"check",
       "budget ignore-header ignore-topic input jobs json json-input key-separator patience "
       "replay reset skip topic verify "},
      {"mirror", "config delete-after-copy follow json name realign set-aside skip-gaps topic "}};
  for (const auto& [command, flags] : commands) {
    EXPECT_EQ(Out("oncelog " + command + " --help >help\n" +
                  "sed -En 's/^ +--([a-z-]+).*/\\1/p' help | LC_ALL=C sort -u | tr '\\n' ' '"),
              flags);
    EXPECT_THAT(Read("help"), testing::ContainsRegex("Examples:\n.*oncelog " + command));
    // The broker needs no argument, and would run.
    if (command != "broker") EXPECT_TRUE(Fails("oncelog " + command, 2, "required"));
  }
  EXPECT_THAT(Out("oncelog --version"), IsLine("oncelog #.#.#"));
}

TEST_F(Contract, ExitCodesTellFailuresApart) {
  // A topic may have a command's name.
  Out("seq 100000 >numbers; oncelog produce log stats <numbers");
  const std::vector<std::tuple<std::string, int, std::string>> cases = {
      {"consume log stats >&-", 1, "standard output"},
      {"topics create log stats --partitions 2", 1, "oncelog topics alter"},
      {"bogus", 2, "bogus"},
      {"consume log stats --count -1", 2, "--count"},
      {"consume --count x -- log stats", 2, "--count"},
      {"consume log stats --from-time yesterday", 2, "2030-01-31"},
      {"consume log stats --json --raw", 2, "excludes"},
      {"topics alter log stats --retention 7", 2, "7d"},
      {"mirror log nowhere --topic ''", 2, "empty"},
      {"consume nowhere t", 3, "nowhere"},
      {"clean nowhere", 3, "nowhere"},
      {"verify nowhere", 3, "nowhere"},
      {"consume log other", 3, "no topic 'other'"},
      {"topics delete log other", 3, "'other'"},
      {"consume log stats --partition 1", 3, "no partition 1"},
      {"consume log stats --from-offset 100001", 3, "ends at 100000"},
      {"groups log nobody", 3, "no group"},
      {"transactions commit log 77", 3, "transaction 77"},
      {"transactions abort log 77", 3, "transaction 77"},
      {"consume log stats >/dev/full", 6, "standard output"},
      {"consume log stats | head -1", 141, ""},
      {"consume log stats --from-offset end --follow | true", 141, ""},
  };
  for (const auto& [command, code, text] : cases) {
    EXPECT_TRUE(Fails("oncelog " + command, code, text));
  }
  EXPECT_FALSE(std::filesystem::exists(directory_ / "nowhere"));
  EXPECT_TRUE(Fails("ulimit -f 200; oncelog produce small t <numbers", 6, ""));
  const auto host = Host();
  EXPECT_TRUE(Fails("oncelog clean log", 4, "log"));
}

TEST_F(Contract, JsonFields) {
  {
    const auto log = HostWithTopic();
    const std::vector<Header> headers = {{"h", "\xff"}};
    ASSERT_OK(log->Append({"t", 0}, {{"k", "victim", headers, Timestamp(Duration(1000))}}));
    ASSERT_OK(log->transactions().Abort(Begin(*log, "aborted")));
    ASSERT_OK(log->transactions().Prepare(Begin(*log, "prepared")));
    const TransactionId marking =
        Must(log->transactions().Begin(Must(log->transactions().Init("aborted"))));
    ASSERT_OK(log->transactions().SetBookmark(marking, "b", "\xff"));
    ASSERT_OK(log->transactions().Commit(marking));
    ASSERT_OK(log->ResetOffsets("g", {{{"t", 0}, 1}}));
  }
  const std::string sound = R"({"bytes":#,"records":3,"torn_bytes":0,"damage":[],"losses":[]})";
  const std::string lag = R"([{"group":"g","topic":"t","partition":0,"offset":1,"end":4,"lag":3}])";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"consume log t",
       R"({"topic":"t","partition":0,"offset":0,"timestamp":1000,"key":"k","value":"victim",)"
       R"("headers":[{"name":"h","value_base64":"/w=="}]})"},
      {"topics log",
       R"([{"topic":"t","partitions":1,"offsets":4,"retention_ms":null,"retention_bytes":null,)"
       R"("compression":"none","compact":false,"tombstone_retention_ms":null}])"},
      {"topics log t", R"([{"partition":0,"start":0,"last_stable":3,"end":4}])"},
      {"groups log", lag},
      {"groups reset log g --to-offset 1", lag},
      {"transactions log",
       R"([{"transaction":#,"transactional_id":"prepared","state":"prepared","started":#,)"
       R"("age_ms":#,"partitions":[{"topic":"t","partition":0}]}])"},
      {"stats log",
       R"({"topics":1,"partitions":1,"producers":0,"transactional_ids":2,"open_transactions":1,)"
       R"("oldest_open_transaction_ms":#,"lag":[{"group":"g","topic":"t","partition":0,"lag":3}],)"
       R"("segments":#,"journal_bytes":#,"reserve_bytes":#,"disk_bytes":#,"appends":null,)"
       R"("records_appended":null,"duplicates_dropped":null,"commits":null,"aborts":null,)"
       R"("syncs":null,"all_syncs_us":null,"longest_sync_us":null,"written_bytes":null,)"
       R"("rewritten_bytes":null,"recovery_dropped_bytes":null,"background_errors":null,)"
       R"("last_background_error":null})"},
      {"producers log",
       R"([{"producer":#,"epoch":#,"name":null,"transactional_id":"aborted","transaction":null,)"
       R"("last_used":#,"next_sequences":[]},)"
       R"({"producer":#,"epoch":#,"name":null,"transactional_id":"prepared","transaction":#,)"
       R"("last_used":#,"next_sequences":[{"topic":"t","partition":0,"sequence":1}]}])"},
      {"bookmarks log", R"([{"name":"b","bytes":1,"value_base64":"/w=="}])"},
      {"dump log t --partition 0",
       R"({"kind":"batch","topic":"t","partition":0,"first":0,"records":1,"producer":null,)"
       R"("sequence":null,"transaction":null,"outcome":null,"reason":null,"appended":#,"end":1,)"
       R"("compression":"none","file":"#.segment","position":#,"bytes":#})"
       "\n"
       R"({"kind":"batch","topic":"t","partition":0,"first":1,"records":1,"producer":#,)"
       R"("sequence":0,"transaction":#,"outcome":"aborted","reason":null,"appended":#,"end":2,)"
       R"("compression":"none","file":"#.segment","position":#,"bytes":#})"
       "\n"
       R"({"kind":"marker","topic":"t","partition":0,"first":2,"records":0,"producer":#,)"
       R"("sequence":null,"transaction":#,"outcome":"aborted","reason":"asked","appended":#,)"
       R"("end":3,"compression":"none","file":"#.segment","position":#,"bytes":#})"
       "\n"
       R"({"kind":"batch","topic":"t","partition":0,"first":3,"records":1,"producer":#,)"
       R"("sequence":0,"transaction":#,"outcome":"prepared","reason":null,"appended":#,"end":4,)"
       R"("compression":"none","file":"#.segment","position":#,"bytes":#})"},
      {"verify log", sound},
      {"salvage log same", sound},
      {"backup log copy", R"({"bytes":#})"},
      {"clean copy", R"({"journal_bytes_before":#,"journal_bytes_after":#,"rewritten_bytes":#})"},
  };
  for (const auto& [command, json] : cases) {
    EXPECT_THAT(Out("oncelog " + command + " --json"), IsLine(json)) << command;
  }
  EXPECT_THAT(Out("echo a | oncelog produce near t; oncelog mirror near far --json"),
              IsLine(R"([{"topic":"t","partition":0,"offset":1}])"));
}

TEST_F(Contract, JsonFieldsOfDamageAndOfEachKindOfLoss) {
  ASSERT_TRUE(InChild([&] {  // Never closed, so no checkpoint has what is damaged.
    Log& log = *Host({.background_threads = false}).release();
    ASSERT_OK(log.CreateTopic("t"));
    const TransactionId id = Begin(log, "first");
    ASSERT_OK(log.transactions().Append(id, {"t", 0}, 1, {{.value = "victim"}}));
    ASSERT_OK(log.transactions().Commit(id));
  }));
  EXPECT_TRUE(Fails("sed -i s/victim/victor/ log/*.segment; oncelog verify log --json", 5, ""));
  EXPECT_THAT(Read(".out"),
              IsLine(R"({"bytes":#,"records":1,"torn_bytes":0,)"
                     R"("damage":[{"file":"#.segment","position":#,"bytes":#,"description":"*"}],)"
                     R"("losses":[{"kind":"records","topic":"t","partition":0,"first":1,"end":2,)"
                     R"("transaction":null,"description":"*"},)"
                     R"({"kind":"transaction","topic":"t","partition":0,"first":0,"end":1,)"
                     R"("transaction":#,"description":"*"},)"
                     R"({"kind":"state","topic":null,"partition":null,"first":null,"end":null,)"
                     R"("transaction":null,"description":"*"}]})"));
}

}  // namespace
}  // namespace oncelog::test
