// Where a processor's records come from.
#ifndef ONCELOG_STREAM_PROCESSOR_SOURCE_H_
#define ONCELOG_STREAM_PROCESSOR_SOURCE_H_

#include <memory>
#include <utility>

#include "client/moved_positions.h"
#include "oncelog/backend.h"
#include "oncelog/consumer.h"
#include "stream/runner.h"

namespace oncelog::stream {

// This one passes on each poll of the group's member as it is. Not thread-safe.
class Source {
 public:
  explicit Source(Backend& backend) : backend_(backend) {}  // It must outlive this.
  virtual ~Source() = default;

  // Until the first of these, no other call may be made.
  void SetMember(std::unique_ptr<Consumer> member) { member_ = std::move(member); }
  // After a poll made through this, call Rewind().
  Consumer& member() const { return *member_; }

  // From the member's on_assignment.
  virtual void NoteAssignment(absl::Span<const TopicPartition> /*held*/) {}

  virtual absl::Status Poll(Duration wait, Records& records) {
    return member_->Poll(wait, records);
  }
  virtual absl::Status Rewind() { return member_->Rewind(); }

  // Where to go on after all that Poll() has given: as Consumer::Positions(), and as
  // client::TakeMovedPositions(). Whatever the first has shown, the second has given or will give.
  virtual absl::StatusOr<Offsets> Positions() { return member_->Positions(); }
  virtual absl::StatusOr<Offsets> TakeMovedPositions() {
    return client::TakeMovedPositions(*member_);
  }

  // Why Poll() gave nothing.
  virtual absl::StatusOr<Progress> WhyIdle(absl::Span<const TopicPartition> held) {
    return stream::WhyIdle(backend_, *member_, held);
  }

 protected:
  Backend& backend() const { return backend_; }

 private:
  Backend& backend_;
  std::unique_ptr<Consumer> member_;
};

}  // namespace oncelog::stream

#endif  // ONCELOG_STREAM_PROCESSOR_SOURCE_H_
