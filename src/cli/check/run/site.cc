#include "cli/check/run/site.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <utility>

#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "os/errors.h"

namespace oncelog::cli::check {
namespace {

constexpr Duration kLongestWait{20};
constexpr Duration kLongestTurn{250};

absl::StatusOr<std::filesystem::path> MakeDirectory() {
  std::error_code error;
  const std::filesystem::path temporary = std::filesystem::temp_directory_path(error);
  if (error) return os::FileError("use", "$TMPDIR", error.value());
  std::string path = std::filesystem::absolute(temporary, error) / "oncelog-check-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) return os::FileError("create", path, errno);
  return path;
}

}  // namespace

Site::Site(std::unique_ptr<Log> log, broker::Listener listener, Printout printout,
           broker::Director& director)
    : log_(std::move(log)),
      listener_(std::move(listener)),
      printout_(std::move(printout)),
      node_(*log_, {.port = listener_.port()}, readiness_, &director) {}

absl::StatusOr<std::unique_ptr<Site>> Site::Open(const Setup& setup, broker::Director& director) {
  ASSIGN_OR_RETURN(auto log, Log::OpenInMemory({.durability = Durability::kProcessKill,
                                                .background_threads = false}));
  for (const auto& [topic, options] : setup.topics) {
    RETURN_IF_ERROR(log->CreateTopic(topic, options));
  }
  for (const auto& [topic, records] : setup.input) {
    RETURN_IF_ERROR(harness::Feed(*log, topic, records));
  }
  ASSIGN_OR_RETURN(broker::Listener listener, broker::Listener::Open(0));
  ASSIGN_OR_RETURN(Printout printout, Printout::Open());
  std::unique_ptr<Site> site(
      new Site(std::move(log), std::move(listener), std::move(printout), director));
  ASSIGN_OR_RETURN(site->directory_, MakeDirectory());
  return site;
}

Site::~Site() {
  std::error_code ignored;
  if (!directory_.empty()) std::filesystem::remove_all(directory_, ignored);
}

absl::StatusOr<Process::Variables> Site::VariablesFor(int state) const {
  const std::filesystem::path own = directory_ / Formatted("state-%d", state);
  std::error_code error;
  std::filesystem::create_directory(own, error);
  if (error) return os::FileError("create", own, error.value());
  return Process::Variables{
      {"KAFKA_BOOTSTRAP_SERVERS", Formatted("127.0.0.1:%d", listener_.port())},
      {"ONCELOG_RUN_DIR", directory_},
      {"ONCELOG_STATE_DIR", own},
      {"TMPDIR", own}};
}

absl::StatusOr<std::unique_ptr<Process>> Site::Start(std::vector<std::string> command, int state) {
  ASSIGN_OR_RETURN(Process::Variables variables, VariablesFor(state));
  std::map<std::string, std::string> values;
  for (const auto& [placeholder, name] : kPlaceholders) values[placeholder] = variables[name];
  for (std::string& word : command) absl::StrReplaceAll(values, &word);
  return Process::Start(std::move(command), variables, printout_);
}

absl::StatusOr<std::unique_ptr<Process>> Site::StartInShell(const std::string& script) {
  ASSIGN_OR_RETURN(const Process::Variables variables, VariablesFor(1));
  return Process::Start({"/bin/sh", "-c", script}, variables, printout_);
}

absl::Status Site::Serve() {
  const os::Instant now = os::Now();
  elapsed_ += std::min<os::Instant::duration>(now - std::exchange(last_turn_, now), kLongestTurn);
  RETURN_IF_ERROR(log_->Maintain().status());
  next_ = std::min(node_.Advance(now), now + kLongestWait);
  return absl::OkStatus();
}

void Site::Exchange() {
  const bool has_more = listener_.Send();
  if (listener_.Await(node_, printout_.reading_end(), has_more ? os::Now() : next_)) {
    printout_.Drain();
  }
}

}  // namespace oncelog::cli::check
