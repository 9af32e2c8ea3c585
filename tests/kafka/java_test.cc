// Kafka's Java client reads what we wrote, and we read what it wrote.
#include <algorithm>
#include <array>
#include <map>
#include <random>

#include "conformance/helpers.h"
#include "kafka/local_cluster.h"

namespace oncelog::test {
namespace {

using Lines = std::vector<std::string>;

// The lines that Interop.java prints.
Lines RunInterop(const std::string& arguments) {
  const TempDir directory;
  const std::string command = absl::StrFormat(
      "java -Xmx256m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 "
      "-Dorg.slf4j.simpleLogger.defaultLogLevel=error "
      "-cp \"$('%1$s/cluster.sh' classpath)\" '%1$s/Interop.java' %2$s >'%3$s'",
      ONCELOG_KAFKA_TESTS, arguments, (directory / "out").string());
  EXPECT_EQ(std::system(command.c_str()), 0) << command;
  Lines lines = absl::StrSplit(TextOf(directory / "out"), '\n');
  lines.pop_back();
  return lines;
}

std::string Hex(std::optional<std::string_view> bytes) {
  return bytes ? "x" + absl::BytesToHexString(std::string(*bytes)) : "null";
}

std::string AsJavaPrints(int partition, const Record& record) {
  std::string line = absl::StrFormat("%d %s %s %d", partition, Hex(record.key), Hex(record.value),
                                     record.timestamp->time_since_epoch().count());
  for (const Header& header : record.headers) {
    line += " " + Hex(header.name) + ":" + Hex(header.value);
  }
  return line;
}

// Keeps each partition's order.
std::map<char, Lines> ByPartition(const Lines& lines) {
  std::map<char, Lines> sorted;
  for (const std::string& line : lines) sorted[line[0]].push_back(line);
  return sorted;
}

// Sends records of every shape, and returns them as Java should print them.
Lines SendVariety(Producer& producer, const std::string& topic, int partitions) {
  Lines sent;
  const std::vector<Header> headers = {
      {"é", std::string_view("\0\xff", 2)}, {"a", ""}, {"a", std::nullopt}};
  for (int i = 0; i < 40; ++i) {
    // The hash has a case for each length.
    const std::string bytes(i, static_cast<char>(0x70 + i));
    Record record = {bytes, bytes, absl::MakeSpan(headers).first(i % 4),
                     Timestamp(Duration(1'000'000 - i))};
    if (i % 7 == 1) record.value = std::nullopt;
    if (i % 9 == 2) record.key = std::nullopt;
    EXPECT_OK(record.key ? producer.Send(topic, record) : producer.Send(topic, 1, record));
    sent.push_back(AsJavaPrints(record.key ? PartitionFor(bytes, partitions) : 1, record));
  }
  EXPECT_OK(producer.Flush());
  return sent;
}

TEST(Java, ReadsOurRecordsAndOffsetsAndWeReadIts) {
  constexpr int kPartitions = 5;
  constexpr int kJavaCodecs = 5;
  const auto backend = LocalCluster::Shared().Connect();
  const std::string ours = Unique("ours");
  const std::string theirs = Unique("theirs");
  ASSERT_OK(backend->CreateTopic(ours, {.partitions = kPartitions}));
  ASSERT_OK(backend->CreateTopic(theirs, {.partitions = kPartitions}));
  const auto all_of = [](const std::string& topic) {
    return std::vector<TopicPartition>{{topic, 0}, {topic, 1}, {topic, 2}, {topic, 3}, {topic, 4}};
  };
  SendVariety(*Must(backend->NewProducer()), ours, kPartitions);  // Java starts after these.
  const auto consumer = Assigned(*backend, all_of(ours), {.group = ours});
  Drain(*consumer);
  ASSERT_OK(consumer->Commit());

  Lines committed;
  for (const Compression codec : {Compression::kNone, Compression::kLz4, Compression::kZstd}) {
    const auto producer = Begun(*backend, {.transactional_id = ours, .compression = codec});
    SendVariety(*producer, ours, kPartitions);
    ASSERT_OK(producer->AbortTransaction());
    ASSERT_OK(producer->BeginTransaction());
    std::ranges::copy(SendVariety(*producer, ours, kPartitions), std::back_inserter(committed));
    ASSERT_OK(producer->CommitTransaction());
  }
  Drain(*consumer);
  EXPECT_EQ(ByPartition(RunInterop(absl::StrFormat(
                "echo %s %s %s %s", LocalCluster::Shared().address(), ours, ours, theirs))),
            ByPartition(committed));

  Lines echoed;
  PollToEnd(*Assigned(*backend, all_of(theirs)), [&](const StoredRecord& record) {
    echoed.push_back(AsJavaPrints(record.partition, record));
  });
  Lines wanted;
  for (int i = 0; i < kJavaCodecs; ++i) std::ranges::copy(committed, std::back_inserter(wanted));
  EXPECT_EQ(ByPartition(echoed), ByPartition(wanted));
  EXPECT_TRUE(Eventually(
      [&] { return Must(backend->CommittedOffsets(ours)) == Must(consumer->Positions()); }));
}

// What it takes to produce and consume with `properties`.
absl::Status Load(Properties properties) {
  properties["bootstrap.servers"] = LocalCluster::Shared().address();
  properties.emplace("group.id", "unused");
  const auto backend = kafka::Connect(properties);
  const auto producing = ProducerOptions::From(properties);
  absl::Status status = ConsumerOptions::From(properties).status();
  status.Update(backend.status());
  status.Update(producing.status());
  return status.ok() ? (*backend)->NewProducer(*producing).status() : status;
}

TEST(Java, ClientsDefaultsAndExtremeNumbersLoad) {
  const Lines settings = RunInterop("settings");
  EXPECT_GT(settings.size(), 200U);
  std::map<std::string, Properties> files;  // One for each extreme, and one for the rest.
  for (const std::string& line : settings) {
    // Java refuses these too, though only once it makes a producer or starts a transaction.
    if (line == "max.in.flight.requests.per.connection=2147483647" ||
        line == "transaction.timeout.ms=0") {
      continue;
    }
    const auto [name, value] = *Must(kafka::ParseProperties(line)).begin();
    const bool extreme = value == "0" || value == "2147483647" || value == "9223372036854775807";
    files[extreme ? value : "defaults"][name] = value;
  }
  for (const auto& [kind, properties] : files) EXPECT_OK(Load(properties)) << kind;
}

TEST(Java, ReadsRandomPropertiesFilesAsWeDo) {
  // No line ends in a blank, which Java would keep.
  const std::array pieces = {
      "a",   "b",   "é",   "=",   ":",    " x",      "\tx",           "\fx",    " = x",
      " #",  "#",   "!",   "\n",  "\r\n", "\r",      "\\\n",          "\\\r\n", "\\\\",
      "\\=", "\\ ", "\\t", "\\n", "\\q",  "\\u0041", "\\ud83d\\ude00"};
  std::mt19937_64 random(Seed());
  std::vector<std::string> texts(3000);
  const TempDir directory;
  {
    std::ofstream file(directory / "texts");
    for (std::string& text : texts) {
      for (auto left = random() % 14; left > 0; --left) text += pieces[random() % pieces.size()];
      file << (text += "z") << '\0';
    }
  }
  const Lines judged = RunInterop("properties '" + (directory / "texts").string() + "'");
  ASSERT_EQ(judged.size(), texts.size());
  for (std::size_t i = 0; i < texts.size(); ++i) {
    std::string line;
    for (const auto& [name, value] : Must(kafka::ParseProperties(texts[i]))) {
      line += Hex(name) + "=" + Hex(value) + " ";
    }
    ASSERT_EQ(line, judged[i]) << Spelled(texts[i]);
  }
}

}  // namespace
}  // namespace oncelog::test
