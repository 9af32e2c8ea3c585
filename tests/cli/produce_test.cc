// `produce`, and what `consume` then gives back.
#include <algorithm>
#include <filesystem>
#include <random>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "cli/shell.h"
#include "support/eventually.h"
#include "support/scale.h"

namespace oncelog::test {
namespace {

using std::string_literals::operator""s;
using testing::HasSubstr;
using Produce = ShellTest;

TEST_F(Produce, TakesInputAsPeopleSaveIt) {
  struct Case {
    std::string flags, input, values;
  };
  const std::vector<Case> cases = {
      {"", "", ""},
      {"", "\xef\xbb\xbf", ""},
      {"", "a\n\nb\n", "a\n\nb\n"},
      {"", "\xef\xbb\xbfx\r\n\r\ny\nz", "x\n\ny\nz\n"},
      {"", "a\nb\r\nc\0\xff\x1b\n"s, "a\nb\r\nc\0\xff\x1b\n"s},
      {"--key-separator =", "k=a=b\r\n\r\n=c", "a=b\nc\n"},
      {"--json", R"({"value":"a","partition":0.0,"timestamp":1000.00})", "a\n"},
      {"--json", "\xef\xbb\xbf{\"value\":\"a\"}\r\n\r\n \n{\"Value\": \"\\u00e9\"}", "a\né\n"},
  };
  int topics = 0;
  for (const auto& [flags, input, values] : cases) {
    Write("in", input);
    const std::string topic = " log t" + std::to_string(++topics) + " ";
    EXPECT_EQ(Out("oncelog produce" + topic + flags + " <in; oncelog consume" + topic), values);
  }
}

TEST_F(Produce, RefusesABadLineAndSaysWhatWasStored) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"({"value":"b")", "broken JSON at column 13"},
      {R"({"value":"b"}{"value":"c"})", "broken JSON"},
      {"{\"value\":\"b\"}\0x"s, "NUL"},
      {"{\"value\":\"\xff\"}", "UTF-8"},
      {std::string(100'000, '['), "one JSON object"},
      {R"({"id":1})", "unknown field 'id'"},
      {R"({"value":"a","transaction":1})", "unknown field 'transaction'"},
      {R"({"key":"k"})", "no 'value'"},
      {R"({"value":1.10})", "'value' must be a string"},
      {R"({"value":"a","value_base64":"YQ=="})", "given twice"},
      {R"({"value_base64":"*"})", "not base64"},
      {R"({"value":"","headers":[{"value":""}]})", "no name"},
      {R"({"value":"","headers":["a"]})", "'headers' must be"},
      {R"({"value":"","timestamp":9223372036854775808})", "'timestamp' must be"},
      {R"({"value":"","timestamp":1.5})", "'timestamp' must be"},
      {R"({"value":"","partition":-1})", "'partition' must be"},
  };
  std::string stored;
  for (const auto& [line, cause] : cases) {
    Write("in", "{\"value\":\"a\"}\n\n" + line + "\n{\"value\":\"z\"}\n");
    const Ran ran = Run("oncelog produce log t --json --file in");
    EXPECT_EQ(ran.code, 2);
    EXPECT_THAT(ran.err, AllOf(HasSubstr("line 3"), HasSubstr(cause), HasSubstr("up to line 2")));
    stored += "a\n";
  }
  EXPECT_EQ(Out("oncelog consume log t"), stored);
}

TEST_F(Produce, RefusesWhatIsNotLinesOfText) {
  for (const std::string encoding : {"UTF-16", "UTF-16LE", "UTF-16BE", "UTF-32", "UTF-32BE"}) {
    for (const std::string text : {"hello", "привет"}) {
      EXPECT_TRUE(
          Fails("echo " + text + " | iconv -f UTF-8 -t " + encoding + " | oncelog produce log t", 2,
                "line 1: the text is UTF-16"));
    }
  }
  EXPECT_TRUE(Fails("printf 'a\\rb\\r' | oncelog produce log t", 2, "CR alone"));
  EXPECT_TRUE(Fails("echo k | oncelog produce log t --key-separator :", 2, "no ':'"));
  EXPECT_TRUE(Fails("oncelog produce log t < <(echo a; yes | tr -d '\\n')", 2,
                    "line 2: the line is too long"));
  EXPECT_EQ(Out("oncelog consume log t"), "a\n");

  EXPECT_TRUE(Fails("oncelog produce new t --file missing", 2, "No such file"));
  EXPECT_TRUE(Fails("oncelog produce new t --file .", 2, "directory"));
  EXPECT_TRUE(Fails("oncelog produce new ../x", 2, "../x"));
  EXPECT_TRUE(Fails("oncelog produce new t --name ''", 2, "empty"));
  EXPECT_FALSE(std::filesystem::exists(directory_ / "new"));
}

TEST_F(Produce, RawKeepsEveryByte) {
  const std::string bytes = "\xff\xfe\0a\r\n\n\rb"s;
  Write("in", bytes);
  const std::string load = "oncelog produce log t --raw --name n <in; oncelog consume log t --raw";
  EXPECT_EQ(Out(load), bytes);
  Write("in", bytes + "c\nd");
  EXPECT_EQ(Out(load), bytes + "c\nd");
}

TEST_F(Produce, JsonLinesCarryAnyRecord) {
  std::mt19937_64 random(Seed());
  const std::vector<std::optional<std::string>> pieces = {std::nullopt,
                                                          "",
                                                          "plain",
                                                          "\"\\\n\r\t/",
                                                          "\0\x1b\x7f"s,
                                                          "é€😀",
                                                          "\xc2\x9b",
                                                          "\xed\xa0\x80",
                                                          "\xc0\x80\xf5",
                                                          "\xe2\x82",
                                                          std::string(999, '\1')};
  const auto pick = [&]() -> std::optional<std::string_view> {
    return pieces[random() % pieces.size()];
  };
  const auto log = Host();
  ASSERT_OK(log->CreateTopic("t", {.partitions = 3}));
  std::vector<RecordBatch> batches(3);
  for (int i = 0; i < 300; ++i) {
    std::vector<Header> headers(random() % 3);
    for (Header& header : headers) header = {pick().value_or(""), pick()};
    const Timestamp time(Duration(random() >> 22));
    batches[i % 3].Add({pick(), pick(), headers, time});
  }
  for (int i = 0; i < 3; ++i) ASSERT_OK(log->Append({"t", i}, batches[i]));

  const std::string json =
      Out("oncelog consume log t --json | tee all; oncelog produce copy t --json <all");
  EXPECT_EQ(json.find_first_of("\0\x01\x1b\x7f\x9b\r"s), std::string::npos);
  const auto copy = Must(Log::Open(directory_ / "copy"));
  for (int i = 0; i < 3; ++i) {
    Records records;
    ASSERT_OK(copy->Read({"t", i}, 0, records));
    ASSERT_EQ(records.size(), batches[i].size());
    const Record* sent = absl::Span<const Record>(batches[i]).data();
    for (const StoredRecord& got : records) {
      EXPECT_TRUE(got.key == sent->key && got.value == sent->value &&
                  got.headers == sent->headers && got.timestamp == sent->timestamp)
          << got << " is not " << *sent;
      ++sent;
    }
  }
  Out("oncelog topics create narrow t");
  EXPECT_TRUE(
      Fails("oncelog produce narrow t --json --name n <all", 3, "line 101: it names partition 1"));
  EXPECT_EQ(Out("oncelog produce narrow t --json --name n --repartition <all\n"
                "oncelog consume narrow t --json | wc -l"),
            "300\n");
}

TEST_F(Produce, PlacesKeysAsKafkaDoes) {
  Out("printf 'alice\\t1\\nbob\\t2\\n' | oncelog produce log t --partitions 64 --key-separator "
      "'\\t'");
  EXPECT_EQ(Out("oncelog consume log t --key-separator : --partition " +
                std::to_string(PartitionFor("bob", 64))),
            "bob:2\n");
}

TEST_F(Produce, FlagsShapeOnlyANewTopic) {
  EXPECT_EQ(Out("echo a | oncelog produce log t --partition 2 --compression none\n"
                "echo b | oncelog produce log t --partition 2 --partitions 9 --file -\n"
                "oncelog consume log t --partition 2"),
            "a\nb\n");
  EXPECT_EQ(Must(Host()->ListTopics()).at("t"), TopicOptions{.partitions = 3});

  const Ran ran = Run("echo a | oncelog produce log packed --compression zstd");
  if (ran.code != 0) {  // The codec is optional.
    EXPECT_THAT(ran.err, HasSubstr("built without"));
    return;
  }
  EXPECT_THAT(Out("oncelog topics log --json"), HasSubstr(R"("compression":"zstd")"));
}

TEST_F(Produce, ANamedLoadResumesAndRefusesChangedInput) {
  const auto load = [](const std::string& text, const std::string& flags = "") {
    return "printf '" + text + "' | oncelog produce log t --name n " + flags +
           "; oncelog consume log t";
  };
  EXPECT_EQ(Out(load("a\\nb")), "a\nb\n");
  EXPECT_EQ(Out(load("a\\nb")), "a\nb\n");
  EXPECT_TRUE(Fails(load("a\\nB\\nc\\n"), 2, "they differ now"));
  EXPECT_TRUE(Fails(load("a\\n"), 2, "shorter"));
  EXPECT_TRUE(Fails(load("a\\nbc\\n"), 2, "line 2, stored as the last, has grown"));
  EXPECT_EQ(Out(load("a\\nb\\nc\\nd", "--whole-lines")), "a\nb\nc\n");
  EXPECT_EQ(Out(load("a\\nb\\nc\\nde\\n")), "a\nb\nc\nde\n");

  // It goes on in a restored backup, and starts again in a new topic of the same name.
  Out("oncelog backup log copy; rm -r log; mv copy log");
  EXPECT_EQ(Out(load("a\\nb\\nc\\nde\\nf\\n")), "a\nb\nc\nde\nf\n");
  Out("oncelog topics delete log t; yes x | head -20 >xs || true; oncelog produce log t <xs");
  EXPECT_EQ(Out(load("a\\n")), Read("xs") + "a\n");
}

// This is stored data, so the text must never change.
TEST_F(Produce, GoesOnFromABookmarkOfFormat1) {
  Out("oncelog topics create log t");
  {
    const auto log = Host();
    TransactionManager& transactions = log->transactions();
    const TransactionId id = Must(transactions.Begin(Must(transactions.Init("earlier"))));
    ASSERT_OK(transactions.SetBookmark(id, "oncelog-produce/t/n",
                                       "1 2 16735924267690269208 0123456789abcdef-1"));
    ASSERT_OK(transactions.Commit(id));
  }
  EXPECT_EQ(Out("printf 'a\\nb\\n' | oncelog produce log t --name n; oncelog consume log t"),
            "b\n");
}

TEST_F(Produce, GoesOnInABackupWhoseLoadedRecordsAreGone) {
  Out("echo a | oncelog produce log t --name n");
  ASSERT_OK(Host()->DeleteBefore({"t", 0}, 1));
  Out("oncelog backup log copy");
  EXPECT_EQ(Out("printf 'a\\nb\\n' | oncelog produce copy t --name n; oncelog consume copy t"),
            "b\n");
}

TEST_F(Produce, StartsAgainWhateverTheNewTopicHasAtItsOldOffsets) {
  Out("echo a | oncelog produce log t --name n; printf 'a\\nb\\n' >ab");
  Out("oncelog produce log t --name n <ab; oncelog topics delete log t");
  Out("printf 'x\\ny\\n' | oncelog produce log t --name other");  // Its marker is where b was.
  EXPECT_EQ(Out("oncelog produce log t --name n <ab; oncelog consume log t"), "x\ny\na\nb\n");
}

TEST_F(Produce, StoresFromASlowPipeWithoutWaitingForItsEnd) {
  Out("mkfifo pipe; oncelog topics create log t");
  const pid_t loader = Start("exec oncelog produce log t --name n <pipe");
  std::ofstream pipe(directory_ / "pipe");
  pipe << "a\nhalf" << std::flush;
  EXPECT_TRUE(Eventually([&] { return Out("oncelog consume log t") == "a\n"; }));
  kill(loader, SIGKILL);
  EXPECT_EQ(ExitCodeOf(loader), 128 + SIGKILL);
  EXPECT_EQ(
      Out("printf 'a\\nhalf a line\\n' | oncelog produce log t --name n; oncelog consume log t"),
      "a\nhalf a line\n");
}

// The machine's own headers, over again if there are too few.
std::string RealText(std::size_t size) {
  std::set<std::filesystem::path> paths;
  for (const auto& file : std::filesystem::recursive_directory_iterator("/usr/include")) {
    if (file.is_regular_file()) paths.insert(file.path());
  }
  std::ostringstream text;
  text << "Headers\n";
  for (auto path = paths.begin(); std::cmp_less(std::streamoff(text.tellp()), size);) {
    text << std::ifstream(*path, std::ios::binary).rdbuf();
    text.clear();  // An empty file counts as a failure.
    text << '\n';
    if (++path == paths.end()) path = paths.begin();
  }
  return std::move(text).str();
}

TEST_F(Produce, RealTextComesBackIdenticalUnderRepeatedKills) {
  constexpr int kKills = 10;
  std::mt19937_64 random(Seed());
  const std::string text = RealText(kSanitized ? 10'000'000 : 100'000'000);
  const Offset lines = std::count(text.begin(), text.end(), '\n');
  Write("text", text);
  Out("oncelog topics create log t");
  const auto watcher = Host({.read_only = true});
  const auto seen = [&] { return Must(watcher->WatermarksOf({"t", 0})).last_stable; };

  for (int round = 1; round <= kKills; ++round) {
    // It gets a part of the text, and holds its own pipe open, so it cannot finish however late the
    // kill comes.
    const pid_t loader =
        Start("exec oncelog produce log t --name n < <(head -n " +
              std::to_string(lines * round / (kKills + 1)) + " text) 3>/dev/stdin");
    // Every third dies early: while it recovers the log, or looks for its place.
    const Offset goal = round % 3 == 0 ? 0 : lines * round / (2 * kKills);
    EXPECT_TRUE(Eventually([&] { return seen() >= goal; }));
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 20'000));
    const Offset acknowledged = seen();
    kill(loader, SIGKILL);
    EXPECT_EQ(ExitCodeOf(loader), 128 + SIGKILL);
    EXPECT_GE(Must(Host({.read_only = true})->WatermarksOf({"t", 0})).last_stable, acknowledged);
  }
  Out("oncelog produce log t --file text --name n; oncelog consume log t | cmp - text");
}

#ifndef ONCELOG_SANITIZED  // A sanitizer cannot start under a cap on address space.
TEST_F(Produce, LineTooLongForTheMemoryIsRefusedAndALaterRunGoesOn) {
  Out("{ echo first; head -c 60000000 /dev/zero | tr '\\0' x; echo; } >lines");
  const std::string load = "oncelog produce log t --name n <lines";
  EXPECT_TRUE(Fails("ulimit -s 1024 -v 100000; " + load, 1, "line 2: out of memory"));
  EXPECT_TRUE(Fails("ulimit -s 200000 -v 100000; " + load, 1, "cannot start the thread"));
  EXPECT_EQ(Out(load + "; oncelog consume log t | cut -c 1-5"), "first\nxxxxx\n");
  EXPECT_TRUE(
      Fails("ulimit -s 1024 -v 100000; oncelog consume log t >/dev/null", 1, "out of memory"));
}
#endif

}  // namespace
}  // namespace oncelog::test
