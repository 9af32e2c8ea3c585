// A shell in which `oncelog check` has input files, and programs to check.

#ifndef ONCELOG_TESTS_CHECK_FIXTURE_H_
#define ONCELOG_TESTS_CHECK_FIXTURE_H_

#include <string>

#include "cli/shell.h"

namespace oncelog::test {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class CheckTest : public ShellTest {
 protected:
  static constexpr const char* kCopier =
      " -- /usr/bin/python3 '" ONCELOG_SOURCE_DIR "/tests/check/copier.py' ";
  static constexpr const char* kAuctioneer =
      " -- /usr/bin/python3 '" ONCELOG_SOURCE_DIR "/examples/auction/auctioneer.py' ";

  CheckTest() {
    Write("letters", "a\nb\nc\nd\ne\nf\n");
    Write("bids", "10\n20\n50\n30\n40\n45\n");
  }

  Ran Copier(const std::string& flags, const std::string& habits = "") const {
    return Run("oncelog check --input in=letters " + flags + kCopier + habits);
  }

  Ran Auctioneer(const std::string& flags, const std::string& bug = "") const {
    return Run("oncelog check --input bids=bids " + flags + kAuctioneer + bug);
  }
};

inline void PrintTo(const Ran& ran, std::ostream* out) {
  *out << "exit code " << ran.code << '\n' << ran.out << ran.err;
}

inline testing::Matcher<Ran> Gives(int code, const testing::Matcher<std::string>& text) {
  return AllOf(testing::Field(&Ran::code, code),
               testing::Field(code == 2 ? &Ran::err : &Ran::out, text));
}

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_CHECK_FIXTURE_H_
