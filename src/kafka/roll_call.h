// Keeps a backend's clients away from brokers that the cluster has put out of service.
#ifndef ONCELOG_KAFKA_ROLL_CALL_H_
#define ONCELOG_KAFKA_ROLL_CALL_H_

#include <condition_variable>
#include <memory>
#include <mutex>

#include "absl/status/status.h"
#include "kafka/connections.h"
#include "kafka/witnesses.h"
#include "os/sync.h"

namespace oncelog::kafka {

// Every two seconds, it asks the witnesses who is in service, which shuns the others. That takes a
// thread, because a client may wait for such a broker inside any call of librdkafka's, or between
// calls. With a single broker it asks nothing.
//
// It only lets calls go on. What makes their answers right is in views.h, and does not wait for it.
class RollCall {
 public:
  // Both must outlive it.
  RollCall(Connections& connections, Witnesses& witnesses)
      : connections_(connections), witnesses_(witnesses) {}
  RollCall(const RollCall&) = delete;
  RollCall& operator=(const RollCall&) = delete;
  ~RollCall();

  absl::Status Start();

 private:
  void Run();
  bool StopsWithin(Duration wait);
  void CallTheRoll();

  Connections& connections_;
  Witnesses& witnesses_;

  std::mutex mutex_;
  std::condition_variable stop_changed_;
  bool stop_ = false;
  std::unique_ptr<os::Thread> thread_;  // Last, so that it is joined first.
};

}  // namespace oncelog::kafka

#endif  // ONCELOG_KAFKA_ROLL_CALL_H_
