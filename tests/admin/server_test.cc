// A host's admin socket, with the tool's client and with clients that misbehave.
#include "admin/server.h"

#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <future>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "admin/client.h"
#include "gmock/gmock.h"
#include "support/child.h"
#include "support/eventually.h"
#include "support/scale.h"
#include "support/scratch.h"
#include "support/status.h"

namespace oncelog::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

// The parameter is LogOptions::background_threads.
class AdminSocket : public testing::TestWithParam<bool> {
 protected:
  void TearDown() override { Leave(); }

  void Host() {
    log_ = Must(Log::Open(path_, options_));
    if (options_.background_threads) return;
    maintainer_ = std::jthread([this](const std::stop_token& stop) {
      for (absl::StatusOr<Duration> wait; !stop.stop_requested();) {
        wait = log_->Maintain();
        std::this_thread::sleep_for(std::min(wait.value_or(Duration(1)), Duration(10)));
      }
    });
  }
  void Leave() {
    maintainer_ = {};
    log_.reset();
  }

  admin::Reply Ask(const admin::Request& request) const {
    const auto connection = admin::Connection::Open(path_);
    if (!connection.ok()) return connection.status();
    const std::optional<admin::Connection>& host = *connection;
    return host ? host->Ask(request) : absl::NotFoundError("no host");
  }
  bool HasSocket() const { return exists(path_ / admin::kSocketName); }

  // A client that has been greeted, and has said nothing yet.
  os::LocalSocket Visitor() const {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the test fails by the exception.
    os::LocalSocket socket = Must(os::LocalSocket::Connect(path_, admin::kSocketName)).value();
    EXPECT_OK(Hear(socket));
    return socket;
  }
  static admin::Reply Hear(const os::LocalSocket& socket) {
    std::string bytes;
    Eventually([&] { return !socket.Receive(bytes, admin::kMostMessageBytes) || !bytes.empty(); });
    return Must(admin::ParseReply(bytes)).value_or(absl::UnknownError("no answer"));
  }

  std::string Told() {
    const std::scoped_lock lock(mutex_);
    return told_;
  }

  TempDir directory_;
  std::filesystem::path path_ = directory_ / "log";
  std::mutex mutex_;
  std::string told_;
  LogOptions options_ = {.segment_bytes = 64 << 10,
                         .background_threads = GetParam(),
                         .logger =
                             [this](Severity severity, std::string_view text) {
                               const std::scoped_lock lock(mutex_);
                               told_ += testing::PrintToString(severity) + ' ';
                               told_.append(text) += '\n';
                             },
                         .admin_socket = true};
  std::unique_ptr<Log> log_;
  std::jthread maintainer_;
};

INSTANTIATE_TEST_SUITE_P(, AdminSocket, testing::Bool(),
                         [](const auto& one) { return one.param ? "Thread" : "Maintain"; });

TEST_P(AdminSocket, IsThereOnlyWhileAWriterOnDiskAsksForIt) {
  ASSERT_OK(Log::Open(path_, {.background_threads = GetParam()}));
  EXPECT_OK(Log::OpenInMemory(options_));
  const auto reader = Must(Log::Open(path_, {.read_only = true, .admin_socket = true}));
  {
    const auto plain = Must(Log::Open(path_));
    EXPECT_FALSE(HasSocket());
    EXPECT_TRUE(absl::IsNotFound(Ask(admin::ReadCounters()).status()));
  }
  Host();
  EXPECT_TRUE(is_socket(path_ / admin::kSocketName));
  EXPECT_ERROR(Log::Open(path_, options_), kLocked);  // The loser leaves the socket alone.
  EXPECT_OK(Ask(admin::ReadCounters()));
  Leave();
  EXPECT_FALSE(HasSocket());
}

TEST_P(AdminSocket, EachChangeAndRefusalGoesToTheLogger) {
  Host();
  ASSERT_OK(Ask(admin::CreateTopic{"t"}));
  ASSERT_OK(log_->Append({"t", 0}, {{.value = "a"}}));
  ASSERT_OK(Ask(admin::Clean()));
  EXPECT_ERROR(Ask(admin::DeleteTopic{"u"}), kUnknownTopic);
  EXPECT_EQ(Must(Ask(admin::ReadCounters())).records_appended, 1);
  const std::string who = " user " + std::to_string(geteuid()) + " (process " +
                          std::to_string(getpid()) + ") asked through the admin socket to ";
  EXPECT_THAT(Told(), HasSubstr("kInfo" + who + "create topic 't' {partitions 1}: done\n"));
  EXPECT_THAT(Told(), HasSubstr("kInfo" + who + "clean the log: done\n"));
  EXPECT_THAT(Told(), HasSubstr("kWarning" + who + "delete topic 'u': "));
  EXPECT_THAT(Told(), Not(HasSubstr("counters")));
}

TEST_P(AdminSocket, AChangeIsSyncedBeforeItIsAnswered) {
  options_.durability = Durability::kProcessKill;
  Host();
  for (const char* topic : {"a", "b", "c"}) {
    const auto before = Must(log_->Stats()).syncs.count;
    ASSERT_OK(Ask(admin::CreateTopic{topic}));
    EXPECT_GT(Must(log_->Stats()).syncs.count, before);
  }
}

TEST_P(AdminSocket, WorksUnderALongPath) {
  for (int i = 0; i < 10; ++i) path_ /= std::string(200, 'd');
  create_directories(path_);
  Host();
  EXPECT_OK(Ask(admin::CreateTopic{"t"}));
  EXPECT_OK(log_->OptionsOf("t"));
}

TEST_P(AdminSocket, WorksAfterAKill) {
  EXPECT_FALSE(InChild([&] {
    options_.background_threads = false;
    const auto log = Must(Log::Open(path_, options_));
    raise(SIGKILL);
  }));
  ASSERT_TRUE(HasSocket());
  EXPECT_TRUE(absl::IsNotFound(Ask(admin::ReadCounters()).status()));
  Host();
  EXPECT_OK(Ask(admin::CreateTopic{"t"}));
}

TEST_P(AdminSocket, AnotherFileOfItsNameIsLeftAlone) {
  ASSERT_OK(Log::Open(path_));
  std::ofstream(path_ / admin::kSocketName) << "mine";
  EXPECT_ERROR(Log::Open(path_, options_), kIo, "no other file of that name");
  EXPECT_OK(Log::Open(path_));
  EXPECT_TRUE(is_regular_file(path_ / admin::kSocketName));
}

TEST_P(AdminSocket, OnlyItsOwnerMayOpenItWhateverTheUmask) {
  const mode_t before = umask(0);
  Host();
  umask(before);
  EXPECT_EQ(status(path_ / admin::kSocketName).permissions(), std::filesystem::perms(0600));
}

TEST_P(AdminSocket, AnotherUserIsKeptOutByTheModeAndThenByItsCredentials) {
  if (geteuid() != 0) {
    const char* excuse = "NOT RUN: only root can become another user";
    ASSERT_EQ(std::getenv("CI"), nullptr) << excuse;
    GTEST_SKIP() << excuse;
  }
  constexpr uid_t kStranger = 54'321;
  const auto expect_refusal = [&](std::string_view text) {
    ExpectInChild([&] {
      ASSERT_EQ(setuid(kStranger), 0);
      EXPECT_ERROR(Ask(admin::CreateTopic{"t"}), kIo, text);
    });
  };
  Host();
  permissions(directory_.path(), std::filesystem::perms(0755));
  permissions(path_, std::filesystem::perms(0755));
  expect_refusal("only its owner and root");
  permissions(path_ / admin::kSocketName, std::filesystem::perms(0666));
  expect_refusal("only the host's user and root");
  EXPECT_THAT(Told(), ContainsRegex("kWarning the admin socket refused user 54321 \\(process"));
  EXPECT_ERROR(log_->OptionsOf("t"), kUnknownTopic);
}

TEST_P(AdminSocket, ASilentClientHoldsNobodyUpAndIsSentAway) {
  Host();
  const os::LocalSocket silent = Visitor();
  const os::LocalSocket slow = Visitor();
  ASSERT_TRUE(slow.Send(Must(admin::EncodeRequest(admin::CreateTopic{"u"})).substr(0, 18)));
  EXPECT_OK(Ask(admin::CreateTopic{"t"}));
  EXPECT_ERROR(Hear(silent), kUnavailable, "took too long");
  EXPECT_ERROR(Hear(slow), kUnavailable, "nothing was changed");
  EXPECT_ERROR(log_->OptionsOf("u"), kUnknownTopic);
}

TEST_P(AdminSocket, AGarbledOrEndlessRequestIsRefused) {
  Host();
  for (const auto& [bytes, error] :
       {std::pair<std::string, Error>{"GET / HTTP/1.1\r\n", Error::kInvalidArgument},
        {"oncelogA" + std::string(100'000, '\x7f'), Error::kTooLarge}}) {
    const os::LocalSocket client = Visitor();
    client.Send(bytes);
    EXPECT_TRUE(Is(Hear(client).status(), error));
  }
  Visitor();                                                          // It leaves without a word.
  Visitor().Send(Must(admin::EncodeRequest(admin::ReadCounters())));  // Or without the answer.
  EXPECT_OK(Ask(admin::CreateTopic{"t"}));
}

TEST_P(AdminSocket, ACrowdTakesFewDescriptorsAndKeepsNobodyOut) {
  Host();
  std::vector<os::LocalSocket> crowd;
  for (std::size_t i = 0; i <= admin::Server::kMostClients; ++i) crowd.push_back(Visitor());
  EXPECT_ERROR(Hear(crowd.front()), kUnavailable, "nothing was changed");
  EXPECT_OK(Ask(admin::CreateTopic{"t"}));
}

TEST_P(AdminSocket, ARequestThatRacesCloseGetsATrueAnswer) {
  for (int round = 0; round < Scaled(20); ++round) {
    Host();
    std::atomic<int> created = 0;
    const auto name = [&](int number) { return std::to_string(round * 100'000 + number); };
    auto last = std::async(std::launch::async, [&] {
      for (;; ++created) {
        if (created % 2 == 1) Ask(admin::Clean()).IgnoreError();
        const absl::Status status = Ask(admin::CreateTopic{name(created)}).status();
        if (!status.ok()) return ErrorOf(status);
      }
    });
    ASSERT_TRUE(Eventually([&] { return created > round % 2; }));
    EXPECT_OK(log_->Close());
    const Error error = last.get();
    Leave();
    const auto log = Must(Log::Open(path_));
    for (int i = 0; i < created; ++i) EXPECT_OK(log->OptionsOf(name(i)));
    if (error != Error::kOutcomeUnknown) EXPECT_ERROR(log->OptionsOf(name(created)), kUnknownTopic);
  }
}

TEST_P(AdminSocket, AChildOfForkLeavesItToTheParent) {
  Host();
  maintainer_ = {};
  ExpectInChild([&] { log_.reset(); });
  EXPECT_TRUE(HasSocket());
  auto answer = std::async(std::launch::async, [&] { return Ask(admin::CreateTopic{"t"}).ok(); });
  while (answer.wait_for(Duration(1)) != std::future_status::ready) ASSERT_OK(log_->Maintain());
  EXPECT_TRUE(answer.get());
}

TEST(AdminServer, AnswersWhileACallbackOfTheHostIsStuck) {
  const TempDir directory;
  std::promise<void> entered;
  std::promise<void> release;
  const auto log = Must(Log::Open(directory.path(), {.admin_socket = true}));
  ASSERT_OK(log->CreateTopic("t"));
  const auto stick = [&](const auto& /*result*/) {
    entered.set_value();
    release.get_future().wait();
  };
  const ProducerIdentity producer = Must(log->InitProducer());
  const std::jthread host([&] { log->AppendAsync(producer, {"t", 0}, 0, {Record()}, stick); });
  entered.get_future().wait();
  const auto connection = Must(admin::Connection::Open(directory.path()));
  EXPECT_TRUE(connection && connection->Ask(admin::CreateTopic{"u"}).ok());
  release.set_value();
}

TEST(AdminClient, GivesUpOnTheCountersOfAHostThatStallsAfterItsGreeting) {
  const TempDir directory;
  const auto log =
      Must(Log::Open(directory.path(), {.background_threads = false, .admin_socket = true}));
  auto opened = std::async(std::launch::async,
                           [&] { return Must(admin::Connection::Open(directory.path())); });
  while (opened.wait_for(Duration(1)) != std::future_status::ready) ASSERT_OK(log->Maintain());
  const auto connection = opened.get();
  EXPECT_ERROR(connection ? connection->Ask(admin::ReadCounters()) : LogStats(), kUnavailable);
}

TEST(AdminClient, GivesUpOnAHostThatDoesNotCallMaintainAndHasAskedForNothing) {
  const TempDir directory;
  const auto log =
      Must(Log::Open(directory.path(), {.background_threads = false, .admin_socket = true}));
  EXPECT_ERROR(admin::Connection::Open(directory.path()), kUnavailable, "Maintain()");
  EXPECT_LE(Must(log->Maintain()), Duration(100));
}

}  // namespace
}  // namespace oncelog::test
