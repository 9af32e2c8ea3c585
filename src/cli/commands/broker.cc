// `oncelog broker`: the test broker over a log in memory.
#include "oncelog/broker.h"

#include <csignal>

#include "base/status.h"
#include "cli/commands/commands.h"

namespace oncelog::cli {

absl::StatusOr<std::map<std::string, TopicOptions>> ByName(const std::vector<NewTopic>& topics) {
  std::map<std::string, TopicOptions> by_name;
  for (const auto& [name, options] : topics) {
    if (by_name.try_emplace(name, options).first->second == options) continue;
    return Fail(Error::kInvalidArgument, "--topic gives %s in two ways; choose one", Quoted(name));
  }
  return by_name;
}

absl::Status RunBroker(const Arguments& arguments, Output& out) {
  // Blocked from the start, so that one that comes just after the address is printed is not missed.
  sigset_t endings;
  sigemptyset(&endings);
  for (const int signal : {SIGINT, SIGTERM}) sigaddset(&endings, signal);
  pthread_sigmask(SIG_BLOCK, &endings, nullptr);

  const auto tell = [](Severity severity, std::string_view message) {
    if (severity != Severity::kInfo) PrintMessage(message);
  };
  // In memory, a sync would make nothing safer.
  ASSIGN_OR_RETURN(const auto log,
                   Log::OpenInMemory({.durability = Durability::kProcessKill, .logger = tell}));
  ASSIGN_OR_RETURN(const auto topics, ByName(arguments.new_topics));
  for (const auto& [name, options] : topics) RETURN_IF_ERROR(log->CreateTopic(name, options));
  ASSIGN_OR_RETURN(const auto broker,
                   harness::Broker::Start(*log, {.port = arguments.port, .logger = tell}));
  out.Write(broker->address() + "\n");
  RETURN_IF_ERROR(out.Flush());
  int received = 0;
  sigwait(&endings, &received);
  return absl::OkStatus();
}

}  // namespace oncelog::cli
