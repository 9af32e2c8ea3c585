// A copy of frozen files, in which nothing expires however late the test runs.
#ifndef ONCELOG_TESTS_FROZEN_V1_1_FIXTURE_H_
#define ONCELOG_TESTS_FROZEN_V1_1_FIXTURE_H_

#include <chrono>
#include <filesystem>
#include <memory>
#include <string>

#include "gmock/gmock.h"
#include "oncelog/harness.h"
#include "oncelog/oncelog.h"
#include "support/scratch.h"
#include "support/status.h"

namespace oncelog::frozen {

using test::Must;

class FrozenTest : public testing::Test {
 protected:
  explicit FrozenTest(const char* folder) {
    std::filesystem::copy(std::filesystem::path(ONCELOG_FROZEN_V1_1) / folder, copy_.path(),
                          std::filesystem::copy_options::recursive);
  }

  std::unique_ptr<Log> Open(const std::string& name, LogOptions options = {}) const {
    options.create_if_missing = false;
    options.producer_expiry = options.transactional_id_expiry = options.group_expiry =
        std::chrono::days(36'500);
    return Must(Log::Open(copy_ / name, options));
  }

  const test::TempDir copy_;
};

}  // namespace oncelog::frozen

#endif  // ONCELOG_TESTS_FROZEN_V1_1_FIXTURE_H_
