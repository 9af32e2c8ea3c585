// What Connect() makes of its properties.
#include "kafka/config/settings.h"

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/properties_names.h"
#include "kafka/rdkafka/handles.h"
#include "support/status.h"

namespace oncelog::test {
namespace {

absl::StatusOr<kafka::Settings> SettingsWith(Properties properties) {
  properties.emplace("bootstrap.servers", "127.0.0.1:9092");  // Nothing here connects.
  return kafka::Settings::From(properties);
}

// What `properties` changes of the defaults.
Properties Translated(const Properties& properties) {
  Properties changed = Must(SettingsWith(properties)).common;
  for (const auto& [name, value] : Must(SettingsWith({})).common) {
    if (changed[name] == value) changed.erase(name);
  }
  return changed;
}

TEST(Settings, JavasNamesAreTranslated) {
  EXPECT_EQ(
      Translated({{"buffer.memory", "2048"},
                  {"client.id", " app "},
                  {"fetch.max.wait.ms", "7"},
                  {"key.serializer", "org.apache.kafka.common.serialization.StringSerializer"},
                  {"max.request.size", "2000000"},
                  {"partition.assignment.strategy", "a.RangeAssignor, a.CooperativeStickyAssignor"},
                  {"schema.registry.url", "unused"},
                  {"send.buffer.bytes", "-1"},
                  {"ssl.endpoint.identification.algorithm", ""},
                  {"ssl.keystore.location", "me.pem"},
                  {"ssl.keystore.type", "pem"},
                  {"ssl.truststore.certificates", "-----BEGIN X----- ab cd= -----END X-----"}}),
      (Properties{{"client.id", "app"},
                  {"fetch.wait.max.ms", "7"},
                  {"message.max.bytes", "2000000"},
                  {"partition.assignment.strategy", "range"},
                  {"queue.buffering.max.kbytes", "2"},
                  {"socket.send.buffer.bytes", "0"},
                  {"ssl.ca.pem", "-----BEGIN X-----\nabcd=\n-----END X-----\n"},
                  {"ssl.certificate.location", "me.pem"},
                  {"ssl.endpoint.identification.algorithm", "none"},
                  {"ssl.key.location", "me.pem"}}));
}

TEST(Settings, NumbersGoToTheNearestThatLibrdkafkaAllows) {
  EXPECT_EQ(Translated({{"connections.max.idle.ms", "4294967297"},
                        {"fetch.max.bytes", "1"},
                        {"fetch.min.bytes", "0"},
                        {"max.request.size", "500"},
                        {"reconnect.backoff.max.ms", "0"},
                        {"retry.backoff.ms", "0"}}),
            (Properties{{"connections.max.idle.ms", "2147483647"},
                        {"fetch.max.bytes", "1000"},
                        {"fetch.min.bytes", "1"},
                        {"message.max.bytes", "1000"},
                        {"reconnect.backoff.max.ms", "100"},
                        {"retry.backoff.ms", "1"}}));
  EXPECT_GT(Must(SettingsWith({{"message.timeout.ms", "0"}})).delivery_timeout,
            std::chrono::days(24));
}

TEST(Settings, CodecsThatALogLacksPassThrough) {
  EXPECT_EQ(Translated({{"compression.codec", "Snappy"}}),
            (Properties{{"compression.type", "snappy"}}));
  EXPECT_EQ(Translated({{"compression.type", "lz4"}}), Properties());
}

TEST(Settings, ErrorHasTheNameThatWasGiven) {
  for (const char* name : {"buffer.memory", "fetch.max.wait.ms", "max.request.size",
                           "message.timeout.ms", "metadata.max.age.ms", "send.buffer.bytes"}) {
    for (const char* value : {"-2", "1k"}) {
      EXPECT_ERROR(SettingsWith({{name, value}}), kInvalidArgument, name);
    }
  }
  EXPECT_ERROR(kafka::Settings::From({{"metadata.broker.list", "a@b"}}), kInvalidArgument,
               "metadata.broker.list");
  EXPECT_EQ(Must(SettingsWith({{"ssl.truststore.certificates", "x"}})).Redact("bad ssl.ca.pem"),
            "bad ssl.ca.pem (given as ssl.truststore.certificates)");
}

TEST(Settings, EveryPropertyOfThisLibrdkafkaIsKnown) {
  char* table = nullptr;
  std::size_t size = 0;
  std::FILE* const stream = open_memstream(&table, &size);
  rd_kafka_conf_properties_show(stream);
  ASSERT_EQ(std::fclose(stream), 0);
  const std::string text(table, size);
  std::free(table);  // NOLINT(*-no-malloc): open_memstream() allocated it.
  int checked = 0;
  for (const auto row : absl::StrSplit(text, '\n')) {
    const std::vector<std::string> cells = absl::StrSplit(row, '|');
    // The others are set by a call, such as a callback.
    if (cells.size() < 6 || cells.back().find("*Type: ") == std::string::npos ||
        cells.back().find("dedicated API") != std::string::npos) {
      continue;
    }
    EXPECT_OK(CheckPropertyName(std::string(absl::StripAsciiWhitespace(cells[0]))));
    ++checked;
  }
  EXPECT_GT(checked, 100);
}

TEST(Settings, PasswordNeedsItsMechanismInAnyCase) {
  Properties properties = {{"security.protocol", "SASL_SSL"}, {"sasl.password", "p"}};
  EXPECT_ERROR(SettingsWith(properties), kInvalidArgument, "'sasl.mechanism' is missing");
  properties["sasl.mechanism"] = "Scram-Sha-256";
  EXPECT_EQ(Translated(properties)["sasl.mechanism"], "SCRAM-SHA-256");
}

TEST(Settings, LoginByTokenSaysWhatItNeeds) {
  Properties properties = {{"security.protocol", "SASL_SSL"}, {"sasl.mechanism", "OAUTHBEARER"}};
  EXPECT_ERROR(SettingsWith(properties), kUnsupported, "oidc");
  properties["sasl.oauthbearer.method"] = "oidc";
  const kafka::Config config(rd_kafka_conf_new());
  if (rd_kafka_conf_set(config.get(), "sasl.oauthbearer.method", "oidc", nullptr, 0) ==
      RD_KAFKA_CONF_OK) {
    EXPECT_OK(SettingsWith(properties));
  } else {
    EXPECT_ERROR(SettingsWith(properties), kUnsupported, "curl");
  }
}

TEST(Settings, JaasEntryGivesTheLogin) {
  for (const char* options :
       {R"(username="me" password="a \"=; b";)", R"(password = 'a "=; b'  username=me ;)"}) {
    EXPECT_EQ(
        Translated({{"sasl.jaas.config", std::string("x.ScramLoginModule required ") + options}}),
        (Properties{{"sasl.password", "a \"=; b"}, {"sasl.username", "me"}}));
  }
}

TEST(Settings, NoPropertyWeakensTheGuarantees) {
  EXPECT_EQ(Translated({{"acks", "0"},
                        {"allow.auto.create.topics", "true"},
                        {"debug", "all"},
                        {"delivery.report.only.error", "true"},
                        {"enable.auto.commit", "true"},
                        {"internal.termination.signal", "29"},
                        {"transactional.id", "t"}}),
            Properties());
}

TEST(Settings, WhatCannotBeFollowedIsRefusedByName) {
  for (const auto& [name, value] :
       Properties{{"group.protocol", "consumer"},
                  {"interceptor.classes", "a.B"},
                  {"partition.assignment.strategy", "cooperative-sticky"},
                  {"partitioner", "consistent"},
                  {"partitioner.class", "a.B"},
                  {"sasl.client.callback.handler.class", "a.B"},
                  {"sasl.jaas.config", "a.Krb5LoginModule required;"},
                  {"ssl.enabled.protocols", "TLSv1.3"},
                  {"ssl.keystore.location", "me.JKS"},
                  {"ssl.truststore.location", "trust.p12"},
                  {"transaction.two.phase.commit.enable", "true"}}) {
    EXPECT_ERROR(SettingsWith({{name, value}}), kUnsupported, name);
  }
  EXPECT_ERROR(kafka::Settings::From({}), kInvalidArgument, "bootstrap.servers");
  EXPECT_ERROR(SettingsWith({{"bootstrap.server", "a"}}), kInvalidArgument, "did you mean");
}

TEST(Settings, NoErrorShowsASecret) {
  for (const auto& [name, value] :
       Properties{{"bootstrap.servers", "me:hunter2@host:9092"},
                  {"buffer.memory", "hunter2"},
                  {"client.id", "appsasl.password=hunter2"},
                  {"default.api.timeout.ms", "hunter2"},
                  {"hunter2", ""},
                  {"oncelog.bookmark.topic", "hunter2!"},
                  {"sasl.jaas.config", "a.PlainLoginModule required password=\"hunter2"},
                  {"sasl.pasword", "hunter2"},
                  {"security.protocol", "hunter2"}}) {
    const absl::Status status = SettingsWith({{name, value}}).status();
    EXPECT_ERROR(status, kInvalidArgument) << name;
    EXPECT_EQ(status.ToString().find("hunter2"), std::string::npos) << status;
  }
  const auto settings =
      Must(SettingsWith({{"sasl.password", "one"}, {"ssl.key.password", "one two"}}));
  EXPECT_EQ(settings.Redact("a one two\nb one"), "a [secret] b [secret]");
}

}  // namespace
}  // namespace oncelog::test
