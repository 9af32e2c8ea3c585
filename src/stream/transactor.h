// A transactional producer that repeats its calls through an outage, and can end its transaction
// from any phase.
#ifndef ONCELOG_STREAM_TRANSACTOR_H_
#define ONCELOG_STREAM_TRANSACTOR_H_

#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "client/producer_phases.h"
#include "oncelog/backend.h"
#include "oncelog/producer.h"
#include "stream/runner.h"

namespace oncelog::stream {

// Not thread-safe.
class Transactor {
 public:
  // `backend` and `runner` must outlive it.
  Transactor(Backend& backend, ProducerOptions options, Runner& runner)
      : backend_(backend), options_(std::move(options)), runner_(runner) {}

  // Fences earlier holders of the transactional id, unless this one already holds it.
  absl::Status Connect();
  void Disconnect();

  bool is_connected() const { return producer_ != nullptr; }

  // Only after Connect().
  Producer& producer() { return *producer_; }
  absl::Status Begin();
  // Whether Begin() has had to take the id again since the last of these calls. It had expired, and
  // before that another instance may have used it.
  bool TakeReconnected() { return std::exchange(reconnected_, false); }

  // Takes the result of sends, and gives the cause where it can find one: a batch that fails dooms
  // its transaction, and later calls say only that. After an abort it flushes, to hear the cause.
  absl::Status CheckSends(absl::Status sent);

  // Repeats the commit until it knows the outcome, or the runner stops.
  absl::Status Commit();

  // Ends the transaction, if there is one: finishes a commit in doubt, and aborts any other.
  absl::Status EndTransaction();

  // Whether the last commit failed in a way that leaves open whether it took effect.
  bool in_doubt() const { return phases_.phase() == client::Phase::kInDoubt; }

 private:
  Backend& backend_;
  const ProducerOptions options_;
  Runner& runner_;
  std::unique_ptr<Producer> producer_;
  bool after_abort_ = false;
  bool reconnected_ = false;
  client::ProducerPhases phases_{/*transactional=*/true};  // As far as its answers have shown.
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_TRANSACTOR_H_
