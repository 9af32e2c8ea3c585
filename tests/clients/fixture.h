// A test broker in this process, and a shell for its clients, in which $broker is its address.
#ifndef ONCELOG_TESTS_CLIENTS_FIXTURE_H_
#define ONCELOG_TESTS_CLIENTS_FIXTURE_H_

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "cli/shell.h"
#include "oncelog/broker.h"
#include "support/eventually.h"

namespace oncelog::test {

class ClientTest : public ShellTest {
 protected:
  using Call = harness::Call;
  using Fault = harness::Fault;

  ClientTest() { setenv("broker", broker_->address().c_str(), 1); }

  // Every call loses its request, then its answer, and then meets a full disk. A client that only
  // repeats itself gets through.
  void FailEachCallThrice() {
    for (const Call call : {Call::kBeginTransaction, Call::kAppend, Call::kCommitOffsets,
                            Call::kCommitTransaction, Call::kPoll}) {
      for (const Fault fault : {Fault::kLoseRequest, Fault::kLoseAck, Fault::kDiskFull}) {
        broker_->FailNext(call, fault);
      }
    }
  }

  std::vector<std::string> ValuesOf(const std::string& topic) {
    std::vector<std::string> values;
    for (const harness::Message& each : Must(harness::ReadAll(*log_, topic))) {
      values.push_back(*each.value);
    }
    return values;
  }

  const std::unique_ptr<Log> log_ = Must(Log::OpenInMemory());
  const std::unique_ptr<harness::Broker> broker_ = Must(harness::Broker::Start(*log_));
};

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_CLIENTS_FIXTURE_H_
