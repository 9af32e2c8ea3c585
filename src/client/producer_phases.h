// The order of a producer's calls: which is allowed when, and where each outcome leads.
#ifndef ONCELOG_CLIENT_PRODUCER_PHASES_H_
#define ONCELOG_CLIENT_PRODUCER_PHASES_H_

#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "oncelog/export.h"

namespace oncelog::client {

enum class Phase : std::uint8_t {
  kPlain,          // It has no transactional id, and sends outside transactions.
  kUninitialized,  // It has one, and InitTransactions() has yet to succeed.
  kReady,          // Between transactions.
  kOpen,
  kDoomed,   // Something in the transaction failed, so it can only be aborted.
  kInDoubt,  // The commit may have taken effect, so it can only be repeated.
  kStopped,  // For good, as when another instance has fenced it.
};

// The methods of Producer.
enum class Call : std::uint8_t {
  kSend,
  kFlush,
  kInit,
  kBegin,
  kSendOffsets,
  kSetBookmark,
  kCommit,
  kAbort,
};

// The owner asks Check() before it acts on a call, and then reports what happened:
//
//   kUninitialized          OnInitialized()    kReady
//   kReady                  OnBegun()          kOpen
//   kOpen                   OnFailure()        kDoomed
//   kOpen                   OnCommitInDoubt()  kInDoubt
//   kOpen kInDoubt          OnCommitRefused()  kDoomed
//   kOpen kDoomed kInDoubt  OnEnded()          kReady
//   any                     Stop()             kStopped
//
// In any other phase a report changes nothing, so a late one is harmless. Reports allocate nothing.
// Not thread-safe.
class ONCELOG_API ProducerPhases {
 public:
  explicit ProducerPhases(bool transactional)
      : phase_(transactional ? Phase::kUninitialized : Phase::kPlain) {}

  Phase phase() const { return phase_; }
  bool can_abort() const { return phase_ == Phase::kOpen || phase_ == Phase::kDoomed; }
  bool in_transaction() const { return can_abort() || phase_ == Phase::kInDoubt; }

  [[gnu::always_inline]] bool Allows(Call call) const {
    switch (call) {
      case Call::kSend:
        return phase_ == Phase::kPlain || phase_ == Phase::kOpen;
      case Call::kFlush:
        return phase_ != Phase::kDoomed && phase_ != Phase::kStopped;
      case Call::kInit:
        return phase_ == Phase::kUninitialized;
      case Call::kBegin:
        return phase_ == Phase::kReady;
      case Call::kSendOffsets:
      case Call::kSetBookmark:
        return phase_ == Phase::kOpen;
      case Call::kCommit:
        return phase_ == Phase::kOpen || phase_ == Phase::kInDoubt;
      case Call::kAbort:
        return can_abort();
    }
    return false;
  }

  // Errors: the reason given to Stop(); kTransactionAborted, with the cause, for a call that would
  // go on with a doomed transaction; kInvalidState for any other call that is out of place.
  absl::Status Check(Call call) const { return Allows(call) ? absl::OkStatus() : Refusal(call); }

  void OnInitialized() { Move(phase_ == Phase::kUninitialized, Phase::kReady); }
  void OnBegun() { Move(phase_ == Phase::kReady, Phase::kOpen); }
  // A call or a record failed. The first cause is the one that later refusals name.
  void OnFailure(const absl::Status& cause) { Move(phase_ == Phase::kOpen, Phase::kDoomed, cause); }
  // The commit was requested, and there is no answer yet.
  void OnCommitInDoubt() { Move(phase_ == Phase::kOpen, Phase::kInDoubt); }
  // The commit is known not to have taken effect, and never will.
  void OnCommitRefused(const absl::Status& cause) {
    Move(Allows(Call::kCommit), Phase::kDoomed, cause);
  }
  // The transaction was committed or aborted.
  void OnEnded() { Move(in_transaction(), Phase::kReady); }
  // Every later call gives `why`, which must not be OK.
  void Stop(absl::Status why) { Move(true, Phase::kStopped, std::move(why)); }

 private:
  void Move(bool applies, Phase next, absl::Status cause = {}) {
    if (!applies) return;
    phase_ = next;
    cause_ = std::move(cause);
  }
  absl::Status Refusal(Call call) const;

  Phase phase_;
  absl::Status cause_;  // Of kDoomed or kStopped.
};

}  // namespace oncelog::client

#endif  // ONCELOG_CLIENT_PRODUCER_PHASES_H_
