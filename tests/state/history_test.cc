#include "state/history.h"

#include <optional>

#include "gtest/gtest.h"

namespace oncelog::test {
namespace {

using state::History;
using state::Landmark;

constexpr state::OpeningId kUnmarked = 2;
constexpr Landmark kOneRecord = {2, Timestamp(Duration(1000)), 77};
constexpr Landmark kAnotherRecord = {2, Timestamp(Duration(1000)), 78};

// Outside sinks keep these, so later releases must read them.
TEST(HistoryToken, HasAFixedForm) {
  const History whole = {7, 3, {{1, 2, 1}, {3, 5}, {5, 5}}, kOneRecord};
  const std::string token = "1.BwMCAQIBAQADBQAAAQLoBwFN";
  EXPECT_EQ(state::TokenOf(whole), token);
  EXPECT_EQ(state::Compare(state::ParseToken(token).value(), whole), Continuity::kSame);
}

// A virtual machine is put back with its memory, or release 1.0 writes to a copy.
TEST(HistoryRules, RecordsTellWhatOpeningsCannot) {
  for (const state::OpeningId opening : {state::OpeningId{1}, kUnmarked}) {
    const History then = {7, 3, {{opening, 3}}, kOneRecord};
    const History now = {7, 3, {{opening, 4}}, kAnotherRecord};
    EXPECT_EQ(state::Compare(then, now), Continuity::kDiffers);
    EXPECT_EQ(state::Fork(then, now, /*latest_is_over=*/true), std::nullopt);
  }
}

TEST(HistoryRules, ARecordThatWasGoneAndIsBackNeedsAnOpeningToVouchForIt) {
  const auto compare = [](state::OpeningId opening) {
    return state::Compare({7, 3, {{opening, 3}}}, {7, 3, {{opening, 4}}, kOneRecord});
  };
  EXPECT_EQ(compare(1), Continuity::kSame);
  EXPECT_EQ(compare(kUnmarked), Continuity::kDiffers);
}

TEST(HistoryRules, ATransactionBeforeTheOffsetMustEndTheSameWay) {
  const auto compare = [](state::Spans then, state::Spans now) {
    return state::Compare({7, 3, std::move(then)}, {7, 3, std::move(now)});
  };
  EXPECT_EQ(compare({{1, 6}}, {{1, 4, 2, 2}, {3, 9}}), Continuity::kDiffers);
  EXPECT_EQ(compare({{1, 4, 2}, {3, 6}}, {{1, 9}}), Continuity::kDiffers);
  EXPECT_EQ(compare({{1, 6}}, {{1, 4, 3, 3}, {3, 9}}), Continuity::kSame) << "it starts later";
  EXPECT_EQ(compare({{1, 6}}, {{1, 4, 2}, {3, 9}}), Continuity::kSame) << "a restart aborts it";
  EXPECT_EQ(compare({{1, 4, 2, 2}, {3, 6}}, {{1, 4, 2, 2}, {3, 6}, {5, 9}}), Continuity::kSame);
}

TEST(HistoryRules, NameAForkOnlyWhereItIsProven) {
  const auto fork = [](state::Spans then, state::Spans now, bool latest_is_over = true) {
    return state::Fork({7, 5, std::move(then)}, {7, 5, std::move(now)}, latest_is_over);
  };
  EXPECT_EQ(fork({{1, 5}}, {{1, 2}, {3, 9}}), 2);
  EXPECT_EQ(fork({{1, 2}, {3, 5}}, {{1, 9}}, false), 2);
  EXPECT_EQ(fork({{1, 5}}, {{3, 9}}), 0);
  EXPECT_EQ(fork({{1, 5}}, {{1, 2, 1}, {3, 9}}), 2);

  EXPECT_EQ(fork({{1, 5}}, {{1, 2}}, false), std::nullopt) << "a reader that lags";
  EXPECT_EQ(fork({{kUnmarked, 5}}, {{kUnmarked, 2}, {3, 9}}), std::nullopt);
  EXPECT_EQ(fork({{kUnmarked, 5}}, {{kUnmarked + 2, 9}}), std::nullopt) << "a backup by 1.0";
  EXPECT_EQ(fork({{1, 1}, {0, 3}, {3, 5}}, {{1, 1}, {5, 9}}), std::nullopt);
  EXPECT_EQ(fork({{1, 1}, {3, 5}}, {{1, 1}, {0, 3}, {5, 9}}), std::nullopt);
  EXPECT_EQ(fork({{1, 2, 1}, {3, 5}}, {{1, 9}}), std::nullopt);
}

}  // namespace
}  // namespace oncelog::test
