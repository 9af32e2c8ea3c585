// Lets a program have one topic's input a portion at a time. No I/O.
//
// Otherwise one fetch and one transaction would swallow it all, and no fault could strike with work
// both behind and ahead. The records are all in the log, so a program that asks for the end of a
// partition is told the truth.

#ifndef ONCELOG_CLI_CHECK_RUN_GATE_H_
#define ONCELOG_CLI_CHECK_RUN_GATE_H_

#include <cstddef>
#include <vector>

#include "cli/check/plan/setup.h"

namespace oncelog::cli::check {

class Gate {
 public:
  // The first portion is let through. `records` must outlive the gate.
  Gate(const std::vector<harness::Message>& records, Portions portions);

  // Lets the next portion through, unless it is barred.
  void Release();
  bool can_release() const { return released_ < bar_; }
  bool is_open() const { return released_ == records_.size(); }

  // Until Unbar(), one more portion is the most that Release() gives.
  void Bar();
  void Unbar() { bar_ = records_.size(); }

  // For each partition, how many of its records have been let through.
  const std::map<int, Offset>& ends() const { return ends_; }

 private:
  const std::vector<harness::Message>& records_;
  const std::size_t portion_;
  std::size_t released_ = 0;
  std::size_t bar_ = records_.size();
  std::map<int, Offset> ends_;
};

}  // namespace oncelog::cli::check

#endif  // ONCELOG_CLI_CHECK_RUN_GATE_H_
