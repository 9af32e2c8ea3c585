// Kafka's sequences have 31 bits and wrap. The engine's have 63, and do not.
#ifndef ONCELOG_BROKER_SERVICES_SEQUENCES_H_
#define ONCELOG_BROKER_SERVICES_SEQUENCES_H_

#include <cstdint>
#include <map>
#include <string>

#include "oncelog/types.h"

namespace oncelog::broker {

// How far one epoch of one producer has come in one partition.
struct SequenceRun {
  // The wide sequence nearest to `next` that `wire` can stand for. It is negative if that lies
  // before the run.
  Sequence Widen(std::int32_t wire) const {
    constexpr Sequence kWrap = Sequence{1} << 31;
    const Sequence ahead = (wire - (origin + next)) & (kWrap - 1);
    return next + (ahead < kWrap / 2 ? ahead : ahead - kWrap);
  }

  std::string topic_identity = {};
  std::uint64_t stream = 0;  // For a ProducerStateTable. No other run of the epoch has it.
  std::int32_t origin = 0;   // What the client calls the run's sequence 0.
  Sequence next = 0;
};

// Of one epoch of one producer.
class SequenceRuns {
 public:
  // For a batch that starts at `wire`. A run starts at 0. But a client goes on counting when a
  // topic is replaced, so a new run then starts wherever the client is.
  SequenceRun& For(const TopicPartition& partition, const std::string& topic_identity,
                   std::int32_t wire) {
    const auto [entry, is_first] = runs_.try_emplace(partition);
    SequenceRun& run = entry->second;
    if (is_first || run.topic_identity != topic_identity) {
      run = {topic_identity, ++streams_, is_first ? 0 : wire};
    }
    return run;
  }

 private:
  std::map<TopicPartition, SequenceRun> runs_;
  std::uint64_t streams_ = 0;
};

}  // namespace oncelog::broker

#endif  // ONCELOG_BROKER_SERVICES_SEQUENCES_H_
