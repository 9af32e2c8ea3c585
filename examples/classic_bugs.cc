// A correct consume-transform-produce loop, and the four classic ways to get it wrong. Every one of
// them passes a test without faults; CheckExactlyOnce() tells them apart.
#include <oncelog/harness.h>

#include <algorithm>
#include <iostream>
#include <memory>
#include <string>

#include "errors.h"

namespace {

using oncelog::Log;
using oncelog::Remedy;

enum class Bug { kNone, kOffsetsFirst, kOffsetsLast, kNoRewind, kStateInMemory };

// Gives each bid a receipt, and keeps the highest one on show.
class Auctioneer {
 public:
  Auctioneer(Log& log, Bug bug) : log_(log), bug_(bug) {}

  absl::Status RunUntilIdle() {
    TRY(producer_->InitTransactions());
    TRY(consumer_->Subscribe({"bids"}));
    for (oncelog::Records bids;;) {
      TRY(consumer_->Poll(oncelog::Duration(100), bids));
      if (bids.empty()) return absl::OkStatus();
      absl::Status status = Transact(bids);
      if (oncelog::RemedyFor(status) == Remedy::kAbortTransaction) {
        status = producer_->AbortTransaction();
        if (bug_ != Bug::kNoRewind) status.Update(consumer_->Rewind());
      }
      TRY(status);  // After any other error the process exits, and is started again.
    }
  }

 private:
  absl::Status Transact(const oncelog::Records& bids) {
    if (bug_ == Bug::kOffsetsFirst) TRY(consumer_->Commit());
    TRY(producer_->BeginTransaction());
    if (bug_ != Bug::kStateInMemory) {
      highest_ = std::stoi(log_.Bookmark("highest").value().value_or("0"));
    }
    for (const oncelog::StoredRecord& bid : bids) {
      TRY(producer_->Send("receipts", bid));
      highest_ = std::max(highest_, std::stoi(std::string(*bid.value)));
    }
    TRY(producer_->Send("board", {.key = "highest", .value = std::to_string(highest_)}));
    TRY(producer_->SetBookmark("highest", std::to_string(highest_)));
    if (bug_ != Bug::kOffsetsFirst && bug_ != Bug::kOffsetsLast) {
      TRY(producer_->SendOffsetsToTransaction(*consumer_));
    }
    TRY(producer_->CommitTransaction());
    return bug_ == Bug::kOffsetsLast ? consumer_->Commit() : absl::OkStatus();
  }

  Log& log_;
  const Bug bug_;
  const std::unique_ptr<oncelog::Producer> producer_ =
      log_.NewProducer({.transactional_id = "auctioneer"}).value();
  const std::unique_ptr<oncelog::Consumer> consumer_ =
      log_.NewConsumer({.group = "auctioneers", .max_poll_records = 2}).value();
  int highest_ = 0;
};

absl::Status PlaceBids(Log& log) {
  TRY(log.EnsureTopic("receipts"));
  TRY(log.EnsureTopic("board", {.compact = true}));
  return oncelog::harness::Feed(log, "bids", {"10", "20", "50", "30", "40"});
}

void Check(const char* title, Bug bug) {
  const auto app = [&](Log& log) { return Auctioneer(log, bug).RunUntilIdle(); };
  const auto report = oncelog::harness::CheckExactlyOnce({.setup = PlaceBids, .app = app});
  std::cout << "\n== " << title << ": " << report.finding << '\n';
  if (report.finding != oncelog::harness::Finding::kNone) std::cout << report.explanation << '\n';
}

}  // namespace

int main() {
  Check("Offsets, state and output in one transaction", Bug::kNone);
  Check("Offsets committed before the output (at most once)", Bug::kOffsetsFirst);
  Check("Offsets committed after the output (at least once)", Bug::kOffsetsLast);
  Check("No rewind after an abort", Bug::kNoRewind);
  Check("State kept only in memory", Bug::kStateInMemory);
}
