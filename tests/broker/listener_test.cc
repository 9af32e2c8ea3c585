// The public Broker, through real sockets.
#include <arpa/inet.h>
#include <sys/socket.h>

#include <fstream>

#include "broker/fixture.h"
#include "oncelog/broker.h"
#include "os/posix.h"
#include "support/scratch.h"

namespace oncelog::broker {
namespace {

using harness::Broker;

int PortOf(const Broker& broker) { return std::stoi(broker.address().substr(sizeof "127.0.0.1")); }

class Socket {
 public:
  explicit Socket(const Broker& broker) {
    const sockaddr_in address = {
        AF_INET, htons(static_cast<std::uint16_t>(PortOf(broker))), {htonl(INADDR_LOOPBACK)}, {}};
    EXPECT_EQ(
        connect(socket_.number(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  }

  void Write(const std::string& bytes) {
    EXPECT_EQ(send(socket_.number(), bytes.data(), bytes.size(), MSG_NOSIGNAL), std::ssize(bytes));
  }

  // None if the broker closes the connection instead.
  template <typename Request>
  std::optional<typename Request::Response> Read() {
    std::string size = Take(4);
    std::string all = size + Take(Decoder(size).Fixed<std::int32_t>());
    return TakeAnswer<Request>(all);
  }

  template <typename Request>
  std::optional<typename Request::Response> Ask(const Request& request) {
    Write(Framed(request));
    return Read<Request>();
  }

 private:
  std::string Take(std::size_t size) {
    std::string bytes(size, '\0');
    if (size > 0) {
      bytes.resize(std::max<ssize_t>(recv(socket_.number(), bytes.data(), size, MSG_WAITALL), 0));
    }
    return bytes;
  }

  const os::Descriptor socket_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
};

class Sockets : public NodeTest {
 protected:
  static constexpr int kForEver = INT32_MAX;
  std::unique_ptr<Broker> broker_ = Must(Broker::Start(*log_));
};

TEST_F(Sockets, ListenOnLoopbackAloneAndSaySo) {
  std::ostringstream table;
  table << std::ifstream("/proc/net/tcp").rdbuf();
  const int port = PortOf(*broker_);
  EXPECT_THAT(table.str(), testing::HasSubstr(absl::StrFormat(" %08X:%04X 00000000:0000 0A",
                                                              htonl(INADDR_LOOPBACK), port)));
  const Endpoint told = Socket(*broker_).Ask(MetadataRequest()).value().brokers.at(0);
  EXPECT_EQ(told.host + ":" + std::to_string(told.port), broker_->address());
}

TEST_F(Sockets, StartSaysWhyItCannot) {
  EXPECT_ERROR(Broker::Start(*log_, {.port = PortOf(*broker_)}), kUnavailable, "in use");
  EXPECT_ERROR(Broker::Start(*log_, {.port = 65536}), kInvalidArgument, "65535");
  EXPECT_ERROR(Broker::Start(*log_, {.max_request_bytes = 0}), kInvalidArgument);
  EXPECT_ERROR(Broker::Start(harness::Simulation().log()), kInvalidArgument, "OpenInMemory");
  ASSERT_OK(log_->Close());
  EXPECT_ERROR(Broker::Start(*log_), kClosed);
  EXPECT_FALSE(Socket(*broker_).Ask(MetadataRequest()));
}

TEST_F(Sockets, EndingClosesAWaitingFetchAndFreesThePort) {
  Socket waiting(*broker_);
  ASSERT_TRUE(waiting.Ask(MetadataRequest()));
  waiting.Write(Framed(Fetching(0, true, kForEver)));
  const int port = PortOf(*broker_);
  broker_.reset();
  EXPECT_FALSE(waiting.Read<FetchRequest>());
  EXPECT_OK(Broker::Start(*log_, {.port = port}));
}

// A missed wake-up would hang it.
TEST_F(Sockets, EachWriteToALogOnDiskWakesAFetch) {
  const test::TempDir directory;
  for (const Durability durability : {Durability::kPowerLoss, Durability::kProcessKill}) {
    const auto log = Must(Log::Open(directory / testing::PrintToString(durability), {durability}));
    ASSERT_OK(log->CreateTopic("t"));
    const auto broker = Must(Broker::Start(*log));
    Socket reader(*broker);
    const auto producer = test::Begun(*log, {.transactional_id = "id"});
    for (Offset offset = 0; offset < 100; offset += 2) {
      reader.Write(Framed(Fetching(offset, true, kForEver)));
      test::Put(*producer, {"t", 0}, "a");
      ASSERT_OK(producer->CommitTransaction());
      EXPECT_EQ(Shown(Only(reader.Read<FetchRequest>().value())),
                absl::StrFormat("%d:a %d:marker", offset, offset + 1));
      ASSERT_OK(producer->BeginTransaction());
    }
  }
}

TEST_F(Sockets, ReadOnlyLogIsServedForReading) {
  const test::TempDir directory;
  const auto writer = Must(Log::Open(directory / "log"));
  const auto log = Must(Log::Open(directory / "log", {.read_only = true}));
  const auto broker = Must(Broker::Start(*log));
  ASSERT_OK(harness::Feed(*writer, "t", {"a"}));
  EXPECT_EQ(Shown(Only(Socket(*broker).Ask(Fetching(0)).value())), "0:a");
  EXPECT_EQ(Only(Socket(*broker).Ask(Producing(BatchOf("x"))).value()).error,
            Code::kUnknownServerError);
}

TEST_F(Sockets, LargeAnswersReachASlowReaderWholeAndHoldNobodyUp) {
  const std::string large(8 << 20, 'x');
  Put(large);
  Socket slow(*broker_);
  slow.Write(Framed(Fetching(0)) + Framed(Fetching(0)) + Framed(Fetching(0)));
  EXPECT_TRUE(Socket(*broker_).Ask(MetadataRequest()));
  for (int i = 0; i < 3; ++i) {
    EXPECT_TRUE(Shown(Only(slow.Read<FetchRequest>().value())) == "0:" + large);
  }
}

TEST_F(Sockets, WhatAClientSentBeforeItLeftIsStored) {
  ProduceRequest request = Producing(BatchOf(std::string(100'000, 'x')));
  request.acks = 0;
  Socket(*broker_).Write(Framed(request) + Framed(request) + Framed(request));
  EXPECT_TRUE(test::Eventually([&] { return Must(log_->WatermarksOf({"t", 0})).end == 3; }));
}

TEST_F(Sockets, GarbageAndFaultsCloseOneConnection) {
  Socket bystander(*broker_);
  Socket rude(*broker_);
  rude.Write("GET / HTTP/1.1\r\n\r\n");
  EXPECT_FALSE(rude.Read<MetadataRequest>());
  broker_->FailNext(harness::Call::kAppend, harness::Fault::kLoseAck);
  EXPECT_EQ(broker_->PendingFaults(), 1);
  Put("direct");
  EXPECT_FALSE(Socket(*broker_).Ask(Producing(BatchOf("a"))));
  EXPECT_EQ(broker_->PendingFaults(), 0);
  EXPECT_EQ(Shown(Only(bystander.Ask(Fetching(0)).value())), "0:direct 1:a");
}

}  // namespace
}  // namespace oncelog::broker
