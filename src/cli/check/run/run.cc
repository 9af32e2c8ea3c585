#include "cli/check/run/run.h"

#include <algorithm>
#include <csignal>
#include <memory>
#include <optional>
#include <utility>

#include "base/status.h"
#include "cli/check/run/idleness.h"
#include "cli/check/run/site.h"
#include "cli/check/run/striker.h"
#include "cli/text/units.h"
#include "harness/findings/output.h"

namespace oncelog::cli::check {
namespace {

using Ending = Outcome::Ending;

// A program that fails so often in a row, and gets no further, never will.
constexpr int kMostFruitlessLives = 5;

struct Life {
  Instance instance;
  std::unique_ptr<Process> process;
  Offsets reached_before;
  bool began_after_fault = false;
};

class Run {
 public:
  Run(const RunTerms& terms, Site& site, Striker& striker)
      : terms_(terms), site_(site), striker_(striker) {
    striker.Attach(trace_, pacer_);
  }

  absl::StatusOr<Outcome> Make() &&;

 private:
  absl::Status RunScript(const std::string& script, Ending if_it_fails);
  absl::Status RunProgram();
  absl::Status Step();

  absl::Status StartLife();
  void EndLife(std::string how);
  void Desert();
  absl::Status Stall();
  void WakeZombie();
  absl::Status FollowExit(int code);
  absl::Status FollowQuiet(Duration quiet);

  void ExpireOrphans();
  bool HasOpen(bool orphans) const;
  Offsets Reached() const;
  absl::StatusOr<bool> LacksRecords();
  absl::Status ReadOutput();
  absl::Status Collect();

  const RunTerms& terms_;
  const Options& options_ = terms_.setup.options;
  Site& site_;
  Striker& striker_;
  Log& log_ = site_.log();
  Pacer pacer_{log_, terms_.setup, terms_.plan};
  Trace trace_{log_, options_, pacer_};

  std::unique_ptr<Life> life_;
  std::unique_ptr<Life> zombie_;  // While it is stopped, and life_ stands in for it.
  int lives_ = 0;
  int fruitless_lives_ = 0;
  std::set<TransactionId> orphans_;  // Left open by an instance that is dead or stopped.
  Duration last_news_ = {};
  std::optional<bool> lacks_records_;  // As of the last news.
  std::optional<Ending> ending_;
  Outcome outcome_;
};

absl::StatusOr<Outcome> Run::Make() && {
  RETURN_IF_ERROR(RunScript(options_.reset, Ending::kResetFailed));
  if (!ending_) {
    RETURN_IF_ERROR(RunProgram());
    RETURN_IF_ERROR(Collect());
  }
  if (ending_ == Ending::kFinished || ending_ == Ending::kStalled) {
    RETURN_IF_ERROR(RunScript(options_.verify, Ending::kVerifyFailed));
  }
  outcome_.ending = *ending_;
  return std::move(outcome_);
}

// The broker serves it too, so it may create topics or read them.
absl::Status Run::RunScript(const std::string& script, Ending if_it_fails) {
  if (script.empty()) return absl::OkStatus();
  const Duration limit = 10 * options_.patience;
  const Duration deadline = site_.elapsed() + limit;
  ASSIGN_OR_RETURN(const auto process, site_.StartInShell(script));
  while (!process->ExitCode() && site_.elapsed() < deadline && !terms_.is_cancelled()) {
    RETURN_IF_ERROR(site_.Serve());
    site_.Exchange();
  }
  const std::optional<int> code = process->ExitCode();
  std::string printed = site_.printout().TakeTail();
  if (code == 0) return absl::OkStatus();
  ending_ = terms_.is_cancelled() ? Ending::kCancelled : if_it_fails;
  outcome_.failure = code ? Formatted("exited with %d", *code)
                          : Formatted("did not end in %s", FormatDuration(limit));
  outcome_.printed = std::move(printed);
  return absl::OkStatus();
}

absl::Status Run::RunProgram() {
  const Duration start = site_.elapsed();
  const Duration deadline = start + 20 * options_.patience +
                            (terms_.clean != nullptr ? 3 * terms_.clean->time : Duration());
  RETURN_IF_ERROR(StartLife());
  while (!ending_) {
    RETURN_IF_ERROR(site_.Serve());
    RETURN_IF_ERROR(Step());
    site_.Exchange();
    if (!ending_ && site_.elapsed() > deadline) ending_ = Ending::kRestless;
    if (terms_.is_cancelled()) ending_ = Ending::kCancelled;
  }
  outcome_.time = site_.elapsed() - start;
  zombie_.reset();
  if (life_ == nullptr) return absl::OkStatus();
  EndLife(ending_ == Ending::kFinished  ? "is idle"
          : ending_ == Ending::kStalled ? "is silent"
                                        : "is still busy");
  return absl::OkStatus();
}

absl::Status Run::Step() {
  if (const std::optional<Fault> blow = striker_.TakeBlow()) {
    if (blow == Fault::kZombie) return Stall();
    EndLife("is dead");
    return StartLife();
  }
  if (const std::optional<int> code = life_->process->ExitCode()) return FollowExit(*code);
  if (trace_.TakeWaitForOffsets()) ExpireOrphans();
  if (trace_.TakeNews()) {
    last_news_ = site_.elapsed();
    lacks_records_.reset();
  }
  const Duration quiet = site_.elapsed() - last_news_;
  pacer_.Pace(quiet, trace_.has_answered() && !HasOpen(/*orphans=*/false));
  return FollowQuiet(quiet);
}

// A restart finds the state directory as it was left. A second copy has one of its own.
absl::Status Run::StartLife() {
  ASSIGN_OR_RETURN(auto process, site_.Start(options_.command, zombie_ != nullptr ? 2 : 1));
  life_ = std::make_unique<Life>(
      Life{{++lives_}, std::move(process), Reached(), striker_.has_struck()});
  striker_.Follow(&life_->instance);
  trace_.Scene(lives_, zombie_ != nullptr ? "starts, as a second copy" : "starts");
  return absl::OkStatus();
}

void Run::EndLife(std::string how) {
  life_->process->Kill();
  life_->instance.Close();
  outcome_.processor_time += life_->process->processor_time();
  outcome_.has_connected |= !life_->instance.connections.empty();
  trace_.End(life_->instance.number, std::move(how));
  Desert();
  life_.reset();
}

// What Kafka does only after a session timeout is done at once. But the instance's transaction
// stays open, as it would there.
void Run::Desert() {
  striker_.Follow(nullptr);
  site_.node().Inflict({.evict = true});
  for (const TransactionInfo& open : log_.transactions().ListOpen()) orphans_.insert(open.id);
}

// The second copy gets only one more portion, so that the zombie wakes up with input to come.
absl::Status Run::Stall() {
  life_->process->Signal(SIGSTOP);
  Desert();
  pacer_.Bar();
  zombie_ = std::move(life_);
  return StartLife();
}

void Run::WakeZombie() {
  pacer_.Unbar();
  life_ = std::move(zombie_);
  life_->instance.Hold(false);
  striker_.Follow(&life_->instance);
  trace_.Scene(life_->instance.number, "wakes up");
  life_->process->Signal(SIGCONT);
}

// It is started again as a supervisor would, and also if it has left with input to come.
absl::Status Run::FollowExit(int code) {
  const bool met_fault = striker_.has_struck() && !life_->began_after_fault;
  const bool got_further = Reached() != life_->reached_before;
  EndLife(Formatted("exits with %d", code));
  fruitless_lives_ = got_further ? 0 : fruitless_lives_ + 1;
  if (zombie_ != nullptr && code == 0) {
    WakeZombie();
  } else if (zombie_ != nullptr) {
    ending_ = Ending::kNoSecondCopy;
  } else if (code == 0 && (pacer_.IsAtEnd(Reached()) || !(got_further || met_fault))) {
    ending_ = Ending::kFinished;
  } else if (code != 0 && (!striker_.has_struck() || fruitless_lives_ > kMostFruitlessLives)) {
    ending_ = Ending::kFailed;
    outcome_.failure = Formatted("exited with %d", code);
  } else {
    return StartLife();
  }
  return absl::OkStatus();
}

// The timeouts that the program may be waiting for come first.
absl::Status Run::FollowQuiet(Duration quiet) {
  const Duration patience = options_.patience;
  if (quiet < ShortestQuiet(patience)) return absl::OkStatus();
  // Kafka Streams gives up its place in a group without a word, and then waits for itself.
  if (quiet >= patience && site_.node().ExpireMissingMembers()) {
    trace_.Scene(0, "the session of a silent member times out");
    return absl::OkStatus();
  }
  const bool has_committed = pacer_.HasCommittedAll();
  // A transaction that the second copy did not wait for is the zombie's to go on with.
  if (HasOpen(/*orphans=*/true) && !(zombie_ != nullptr && has_committed)) {
    if (pacer_.has_positions() || quiet >= patience) ExpireOrphans();
    return absl::OkStatus();
  }

  ASSIGN_OR_RETURN(const bool lacks_records, LacksRecords());
  const Signs signs = {.has_fetched_all = pacer_.HasFetchedAll(),
                       .has_committed_all = has_committed,
                       .has_records_in_hand = pacer_.has_records_in_hand(),
                       .has_transaction_open = HasOpen(/*orphans=*/false),
                       .groups_are_settled = site_.node().GroupsAreSettled(),
                       .lacks_records = lacks_records,
                       .had_fault = striker_.has_struck()};
  if (quiet < QuietNeeded(signs, patience)) return absl::OkStatus();
  if (zombie_ == nullptr) {
    ending_ = signs.seem_done() ? Ending::kFinished : Ending::kStalled;
  } else if (signs.seem_done()) {
    EndLife("is idle, and is killed");
    WakeZombie();
  } else {
    ending_ = Ending::kNoSecondCopy;
  }
  return absl::OkStatus();
}

// It is for when the successor waits for them. Any sooner would hide its stale reads.
void Run::ExpireOrphans() {
  if (!HasOpen(/*orphans=*/true)) return;
  for (const TransactionId id : orphans_) log_.transactions().Abort(id).IgnoreError();
  trace_.Scene(0, "the transaction that was left open times out");
}

bool Run::HasOpen(bool orphans) const {
  return std::ranges::any_of(log_.transactions().ListOpen(), [&](const TransactionInfo& open) {
    return orphans_.contains(open.id) == orphans;
  });
}

// Of a program that commits no offsets, all that is known is what it was given.
Offsets Run::Reached() const {
  const bool commits = trace_.has_committed_offsets() ||
                       (terms_.clean != nullptr && !terms_.clean->committed.empty());
  return commits ? pacer_.Committed() : pacer_.delivered();
}

absl::StatusOr<bool> Run::LacksRecords() {
  if (zombie_ != nullptr) return false;
  if (!lacks_records_) {
    RETURN_IF_ERROR(ReadOutput());
    lacks_records_ = terms_.lacks_records(outcome_);
  }
  return *lacks_records_;
}

absl::Status Run::ReadOutput() {
  ASSIGN_OR_RETURN(outcome_.output,
                   harness::ReadOutput(log_, options_.ignore_topics, options_.ignore_headers));
  for (const auto& [topic, contents] : outcome_.output) {
    for (int index = 0; index < contents.options.partitions && !contents.options.compact; ++index) {
      ASSIGN_OR_RETURN(const Watermarks marks, log_.WatermarksOf({topic, index}));
      if (marks.start == 0) continue;
      outcome_.trimmed.insert(topic);
      if (pacer_.delivered().contains({topic, index})) outcome_.drained.insert(topic);
    }
  }
  return absl::OkStatus();
}

absl::Status Run::Collect() {
  site_.node().Inflict({.time_out = true});
  RETURN_IF_ERROR(ReadOutput());
  outcome_.printed = site_.printout().TakeTail();
  outcome_.has_struck = striker_.has_struck();
  outcome_.timeline = trace_.timeline();
  outcome_.chances = trace_.chances();
  outcome_.committed = pacer_.Committed();
  outcome_.has_committed_all = pacer_.IsAtEnd(outcome_.committed);
  outcome_.unread = pacer_.Unread();
  for (const std::string& topic : site_.node().missed_topics()) {
    if (!log_.OptionsOf(topic).ok()) outcome_.missed.insert(topic);
  }
  outcome_.written = trace_.written_topics();
  outcome_.reads_own_output = std::ranges::any_of(pacer_.delivered(), [&](const auto& entry) {
    const auto read = outcome_.output.find(entry.first.topic);
    return outcome_.written.contains(entry.first.topic) && read != outcome_.output.end() &&
           !read->second.options.compact;
  });
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Outcome> MakeRun(const RunTerms& terms) {
  Striker striker(terms.plan.injection);
  ASSIGN_OR_RETURN(const auto site, Site::Open(terms.setup, striker));
  return Run(terms, *site, striker).Make();
}

}  // namespace oncelog::cli::check
