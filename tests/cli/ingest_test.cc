// The ingest example, with its packets handled in a chosen order.
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <memory>
#include <string>

#include "gtest/gtest.h"
#include "ingest/service.h"
#include "support/status.h"

namespace oncelog::test {
namespace {

class Ingest : public testing::Test {
 protected:
  struct Connection {
    int client = -1;
    int service = -1;
  };

  void SetUp() override { ASSERT_OK(log_->CreateTopic(ingest::kEvents.topic)); }

  Connection Connect() {
    std::array<int, 2> ends = {};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, ends.data()), 0);
    clients_[ends[1]] = std::make_shared<ingest::Client>(ends[1]);
    return {ends[0], ends[1]};
  }
  static void Say(Connection connection, const std::string& packet) {
    EXPECT_EQ(send(connection.client, packet.data(), packet.size(), 0), std::ssize(packet));
  }
  bool Handle(Connection connection) {
    return clients_[connection.service]->Receive(*log_, clients_);
  }
  std::string Ask(Connection connection, const std::string& packet) {
    Say(connection, packet);
    EXPECT_TRUE(Handle(connection));
    EXPECT_OK(log_->Sync());
    std::array<char, 1024> answer = {};
    recv(connection.client, answer.data(), answer.size() - 1, 0);
    return answer.data();
  }

  const std::unique_ptr<Log> log_ = Must(Log::OpenInMemory({.background_threads = false}));
  ingest::Clients clients_;
};

TEST_F(Ingest, PacketsOfAClientsLastLifeDoNotTakeTheSequencesOfItsNext) {
  constexpr int kLeftBehind = 6;  // More than the log compares the contents of.
  const Connection other = Connect();
  const Connection before = Connect();
  ASSERT_EQ(Ask(other, "other"), "0 expected");
  ASSERT_EQ(Ask(before, "sensor"), "0 expected");
  for (int i = 0; i < kLeftBehind; ++i) Say(before, std::to_string(i) + " old");
  close(before.client);

  const Connection after = Connect();
  ASSERT_EQ(Ask(after, "sensor"), "0 expected");
  for (int i = 0; i < kLeftBehind && Handle(before); ++i) continue;
  EXPECT_EQ(Ask(after, "0 new"), "0 stored");
  EXPECT_EQ(Ask(other, "0 unaffected"), "0 stored");
  close(after.client);
  close(other.client);
}

}  // namespace
}  // namespace oncelog::test
