// The command line, the input files, and what a program is told.
#include <string>
#include <utility>
#include <vector>

#include "check/fixture.h"
#include "gmock/gmock.h"

namespace oncelog::test {
namespace {

class Usage : public CheckTest {
 protected:
  // What a program would find in the topic "in", as "PARTITION KEY VALUE;".
  std::string InputSeen(const std::string& flags) const {
    EXPECT_TRUE(Fails("oncelog check " + flags + R"( --reset 'kcat -b $KAFKA_BOOTSTRAP_SERVERS \
        -C -t in -eqX fetch.wait.max.ms=10 -f "%p %k %s\n" | sort -sn >seen; false' -- true)",
                      2, "--reset exited"));
    return Out("tr '\\n' ';' <seen");
  }
};

TEST_F(Usage, ReadsInputAsProduceDoes) {
  Write("windows",
        "\xEF\xBB\xBF"
        "a\r\n\r\nb");
  EXPECT_EQ(InputSeen("--input in=windows"), "0  a;0  ;0  b;");
  EXPECT_EQ(InputSeen("--input in=bids in=windows --topic in:8"),
            "0  10;0  b;1  20;2  50;3  30;4  40;5  45;6  a;7  ;");
  Write("keyed", "ada=1\nbob=2\n");
  EXPECT_EQ(InputSeen("--input in=keyed --key-separator ="), "0 ada 1;0 bob 2;");
  Write("json", R"({"key":"k","value":"v","partition":2})"
                "\n\n");
  EXPECT_EQ(InputSeen("--json-input --input in=json"), "2 k v;");
}

TEST_F(Usage, RefusesMistakesBeforeItRunsAnything) {
  Write("empty", "");
  Write("json", "{\"value\":\"a\",\"partition\":2}\n{\n");
  Write("wide", std::string("\xFF\xFE"
                            "a\0\n\0",
                            6));
  Out("seq 100001 >many");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "--input is required"},
      {"--input letters", "not TOPIC=FILE"},
      {"--input 'a b=letters'", "topic"},
      {"--input in=nowhere", "cannot read 'nowhere'"},
      {"--input in=empty", "has no records"},
      {"--input in=wide", "UTF-16"},
      {"--input in=many", "line 100001: a check takes up to 100000 records"},
      {"--input in=json --json-input", "'json', line 2"},
      {"--input in=json --json-input --topic in:2", "names partition 2"},
      {"--input in=letters --topic in:2 --topic in:3", "two ways"},
      {"--input in=letters --topic s:compacted", "oncelog: --topic: 's:compacted' is not NAME["},
      {"--input in=letters --topic s:99999999999", "oncelog: --topic: a topic has at most"},
      {"--input in=letters --topic in:compact", "line 1: a compacted topic needs keys"},
      {"--inptu in=letters", "'--inptu' was not expected"},
      {"--input in=letters --verify 'audit {run}/db'", "write \"$ONCELOG_RUN_DIR\""},
      {"--input in=letters --replay kill", "such as kill@EndTxn:2"},
      {"--input in=letters --replay boom@EndTxn:1", "choose from kill-after"},
      {"--input in=letters --jobs 0", "from 1 to"},
      {"--input in=letters --patience 0s", "from 100ms"},
      {"--input in=letters --budget soon", "--budget"}};
  for (const auto& [flags, cause] : cases) {
    EXPECT_TRUE(Fails("oncelog check " + flags + " -- touch ran", 2, cause));
  }
  EXPECT_TRUE(Fails("oncelog check --input in=letters --", 2, "a command is required"));
  EXPECT_EQ(Run("test -e ran").code, 1);
}

TEST_F(Usage, GivesTheAddressAndTheArgumentsWithoutAShell) {
  Write("show", R"(printf '%s\n' "$KAFKA_BOOTSTRAP_SERVERS" "$ONCELOG_STATE_DIR" "$@" >words)");
  EXPECT_TRUE(
      Fails("KAFKA_BOOTSTRAP_SERVERS=elsewhere oncelog check --input in=letters -- sh show "
            "b={bootstrap} {state} '$(touch ran); *' [a,b] '' --json --",
            2, "never connected"));
  const std::string address = Out("sed -n 1p words");
  const std::string state = Out("sed -n 2p words");
  EXPECT_THAT(address, testing::MatchesRegex("127.0.0.1:[0-9]+\n"));
  EXPECT_EQ(Read("words"),
            address + state + "b=" + address + state + "$(touch ran); *\n[a,b]\n\n--json\n--\n");
}

TEST_F(Usage, ShowsTheOutputOfAProgramThatFails) {
  const Ran ran = Run(R"(oncelog check --json --input in=letters -- \
                         sh -c 'seq 100000; printf "\033[2Jno\377 luck" >&2; exit 3')");
  EXPECT_THAT(ran, Gives(2, AllOf(HasSubstr("The program exited with 3"), HasSubstr("100000\n"),
                                  HasSubstr(R"(\x1b[2Jno\xff luck)"), Not(HasSubstr("90000")))));
  EXPECT_THAT(ran.out, testing::StartsWith(R"({"finding":"bad_clean_run","replay":null,)"));
  EXPECT_TRUE(Fails("oncelog check --input in=letters -- ./nothing", 2, "cannot run './nothing'"));
}

TEST_F(Usage, NamesATopicThatTheProgramAskedForInVain) {
  Write("restore",
        R"(kcat -b "$KAFKA_BOOTSTRAP_SERVERS" -C -t state -eq -X allow.auto.create.topics=false)");
  EXPECT_TRUE(Fails("oncelog check --input in=letters -- sh restore", 2, "--topic state:compact"));
}

TEST_F(Usage, ShowsProgressOnATerminal) {
  EXPECT_THAT(OnTerminal("oncelog check --input in=letters -- "
                         "sh -c 'until grep -q checked .shown; do sleep 0.1; done'"),
              HasSubstr("checked 0 points"));
}

}  // namespace
}  // namespace oncelog::test
