// What Connect() makes of its properties.
#include "kafka/settings.h"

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
