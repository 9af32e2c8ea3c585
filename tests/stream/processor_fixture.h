// A Processor that counts words in a Simulation.
#ifndef ONCELOG_TESTS_STREAM_PROCESSOR_FIXTURE_H_
#define ONCELOG_TESTS_STREAM_PROCESSOR_FIXTURE_H_

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "oncelog/processor.h"
#include "stream/counter.h"
#include "support/words.h"

namespace oncelog::test {

using harness::Call;
using harness::Fault;
using harness::Feed;

class ProcessorTest : public testing::Test {
 protected:
  void SetUp() override {
    for (const char* topic : {"in", "out", "dead"}) ASSERT_OK(log_.CreateTopic(topic));
  }
  std::unique_ptr<Processor> Start(Processor::Handler handler = Count) {
    return Must(Processor::Create(log_, options_, std::move(handler)));
  }
  void Give(const std::string& words) { ASSERT_OK(Feed(log_, "in", Words(words))); }
  void Give(int partition, const std::string& words) {
    std::vector<harness::Message> messages = Words(words);
    for (harness::Message& message : messages) message.partition = partition;
    ASSERT_OK(Feed(log_, "in", messages));
  }
  std::string Out() { return WordsIn(log_, "out"); }
  Offset Committed() { return Must(log_.CommittedOffsets("counters"))[{"in", 0}]; }

  harness::Simulation simulation_;
  Log& log_ = simulation_.log();
  ProcessorOptions options_ = CounterOptions();
};

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_STREAM_PROCESSOR_FIXTURE_H_
