// What the fuzzers share. Each defines Fuzz(); a crash, a sanitizer's report, a failed Require() or
// a large allocation is a finding.
#ifndef ONCELOG_TESTS_FUZZ_FUZZ_H_
#define ONCELOG_TESTS_FUZZ_FUZZ_H_

#include <fuzzer/FuzzedDataProvider.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace oncelog::fuzz {

using Input = FuzzedDataProvider;

void Fuzz(Input& input);

inline void Require(bool condition, std::string_view complaint) {
  if (condition) return;
  std::cerr << complaint << '\n';
  std::abort();
}

inline void Must(const absl::Status& status) {
  if (!status.ok()) Require(false, status.ToString());
}

template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

}  // namespace oncelog::fuzz

// NOLINTNEXTLINE(misc-definitions-in-headers, readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  oncelog::fuzz::Input input(data, size);
  oncelog::fuzz::Fuzz(input);
  return 0;
}

#endif  // ONCELOG_TESTS_FUZZ_FUZZ_H_
