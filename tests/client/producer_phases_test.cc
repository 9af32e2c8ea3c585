// Every call and every report, in every phase.
#include "client/producer_phases.h"

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "support/status.h"

namespace oncelog::client {
namespace {

constexpr Phase kPhases[] = {Phase::kPlain,  Phase::kUninitialized, Phase::kReady,  Phase::kOpen,
                             Phase::kDoomed, Phase::kInDoubt,       Phase::kStopped};

ProducerPhases In(Phase phase) {
  ProducerPhases phases(phase != Phase::kPlain);
  if (phase >= Phase::kReady) phases.OnInitialized();
  if (phase >= Phase::kOpen) phases.OnBegun();
  if (phase == Phase::kDoomed) phases.OnFailure(MakeError(Error::kTooLarge, "first cause"));
  if (phase == Phase::kInDoubt) phases.OnCommitInDoubt();
  if (phase == Phase::kStopped) phases.Stop(MakeError(Error::kFenced, "replaced"));
  EXPECT_EQ(phases.phase(), phase);
  return phases;
}

TEST(ProducerPhases, EachCallIsAllowedOrRefusedAsTheHeaderSays) {
  const std::map<char, Error> errors = {{'.', Error::kNone},
                                        {'I', Error::kInvalidState},
                                        {'A', Error::kTransactionAborted},
                                        {'F', Error::kFenced}};
  // Send, Flush, Init, Begin, SendOffsets, SetBookmark, Commit, Abort.
  const std::map<Phase, std::string> answers = {
      {Phase::kPlain, "..IIIIII"},  {Phase::kUninitialized, "I..IIIII"},
      {Phase::kReady, "I.I.IIII"},  {Phase::kOpen, "..II...."},
      {Phase::kDoomed, "AAIIAAA."}, {Phase::kInDoubt, "I.IIII.I"},
      {Phase::kStopped, "FFFFFFFF"}};
  for (const auto& [phase, row] : answers) {
    for (std::size_t call = 0; call < row.size(); ++call) {
      EXPECT_EQ(ErrorOf(In(phase).Check(static_cast<Call>(call))), errors.at(row[call]))
          << row << ", call " << call;
    }
  }
}

TEST(ProducerPhases, ReportsMoveOnlyFromTheirOwnPhases) {
  struct Report {
    std::function<void(ProducerPhases&)> make;
    std::vector<Phase> from;
    Phase to;
  };
  const absl::Status cause = MakeError(Error::kIo, "cause");
  const std::vector<Report> reports = {
      {&ProducerPhases::OnInitialized, {Phase::kUninitialized}, Phase::kReady},
      {&ProducerPhases::OnBegun, {Phase::kReady}, Phase::kOpen},
      {[&](ProducerPhases& p) { p.OnFailure(cause); }, {Phase::kOpen}, Phase::kDoomed},
      {&ProducerPhases::OnCommitInDoubt, {Phase::kOpen}, Phase::kInDoubt},
      {[&](ProducerPhases& p) { p.OnCommitRefused(cause); },
       {Phase::kOpen, Phase::kInDoubt},
       Phase::kDoomed},
      {&ProducerPhases::OnEnded, {Phase::kOpen, Phase::kDoomed, Phase::kInDoubt}, Phase::kReady}};
  for (const Report& report : reports) {
    for (const Phase phase : kPhases) {
      ProducerPhases phases = In(phase);
      report.make(phases);
      EXPECT_EQ(phases.phase(), std::ranges::count(report.from, phase) > 0 ? report.to : phase)
          << "report " << &report - reports.data() << " in phase " << static_cast<int>(phase);
    }
  }
}

TEST(ProducerPhases, RefusalsNameTheCallAndTheCure) {
  EXPECT_ERROR(In(Phase::kPlain).Check(Call::kInit), kInvalidState, "transactional_id");
  EXPECT_ERROR(In(Phase::kUninitialized).Check(Call::kBegin), kInvalidState,
               "BeginTransaction() is out of place: call InitTransactions() first");
  EXPECT_ERROR(In(Phase::kReady).Check(Call::kAbort), kInvalidState,
               "AbortTransaction() is out of place: no transaction is open");
  EXPECT_ERROR(In(Phase::kOpen).Check(Call::kInit), kInvalidState, "called already");
  EXPECT_ERROR(In(Phase::kInDoubt).Check(Call::kAbort), kInvalidState, "CommitTransaction() again");
}

TEST(ProducerPhases, EachDoomedTransactionNamesItsFirstCause) {
  ProducerPhases phases = In(Phase::kDoomed);
  phases.OnFailure(MakeError(Error::kIo, "second cause"));
  EXPECT_ERROR(phases.Check(Call::kCommit), kTransactionAborted, "first cause");
  phases.OnEnded();
  phases.OnBegun();
  phases.OnFailure(MakeError(Error::kIo, "third cause"));
  EXPECT_ERROR(phases.Check(Call::kSend), kTransactionAborted, "third cause");
}

}  // namespace
}  // namespace oncelog::client
