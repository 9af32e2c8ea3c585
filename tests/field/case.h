// What an app of the field trial hands to CheckExactlyOnce().
#ifndef ONCELOG_TESTS_FIELD_CASE_H_
#define ONCELOG_TESTS_FIELD_CASE_H_

#include <string>
#include <vector>

#include "base/status.h"
#include "oncelog/harness.h"

namespace oncelog::field {

// The scenario's functions own, through a shared_ptr, all that the app keeps outside the log.
struct Case {
  harness::Scenario scenario = {};
  harness::CheckOptions options = {};
};

// A mistake from a public report. `make(true)` is the same app with that mistake mended.
struct Bug {
  std::string name;
  Case (*make)(bool mended);
};

struct CorrectApp {
  std::string name;
  Case (*make)();
};

std::vector<Bug> BugsOfStreams();
std::vector<Bug> BugsOfConnectors();
std::vector<CorrectApp> CorrectApps();

}  // namespace oncelog::field

#endif  // ONCELOG_TESTS_FIELD_CASE_H_
