#include "state/history.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "format/fields.h"

namespace oncelog::state {
namespace {

constexpr std::string_view kTokenVersion = "1.";
constexpr std::size_t kSpansInToken = 16;

// The span that holds the last offset before `offset`; for 0, the first. There must be one.
Spans::const_iterator SpanBefore(const Spans& spans, Offset offset) {
  return std::ranges::lower_bound(spans, offset, {}, &Span::end);
}

bool AreRelated(const History& a, const History& b) {
  return a.stream == b.stream && a.spans.front().opening == b.spans.front().opening;
}

bool LandmarksAgree(const History& a, const History& b) {
  return a.landmark && b.landmark && !a.landmark->Contradicts(*b.landmark);
}

// Two copies of one log agree as far as the shorter of their spans from one opening, unless a
// transaction that it left there may have committed in `ours` alone. Its records would be skipped.
std::optional<Offset> ForkWithin(const Span& theirs, const Span& ours) {
  if (ours.end <= theirs.end && ours.left == Span::Left::kPrepared) return std::nullopt;
  if (theirs.end < ours.end && theirs.left != Span::Left::kNothing) return std::nullopt;
  return std::min(theirs.end, ours.end);
}

}  // namespace

bool Landmark::Contradicts(const Landmark& other) const {
  return first != other.first || written != other.written ||
         (fingerprint && other.fingerprint && fingerprint != other.fingerprint);
}

std::string TokenOf(History history, Offset offset) {
  Spans& spans = history.spans;
  spans.erase(SpanBefore(spans, offset) + 1, spans.end());
  spans.back() = {spans.back().opening, offset};
  ForgetOld(spans, kSpansInToken);
  return std::string(kTokenVersion) + absl::WebSafeBase64Escape(format::Encode(history));
}

std::optional<History> ParseToken(std::string_view token) {
  std::string bytes;
  History history;
  if (!token.starts_with(kTokenVersion) ||
      !absl::WebSafeBase64Unescape(std::string(token.substr(kTokenVersion.size())), &bytes) ||
      !format::Decode(bytes, history) || !IsSound(history.spans)) {
    return std::nullopt;
  }
  return history;
}

Continuity Compare(const History& then, const History& now) {
  if (!AreRelated(then, now) || now.end() < then.end()) return Continuity::kDiffers;
  const bool agree = LandmarksAgree(then, now);
  if (then.landmark && now.landmark && !agree) return Continuity::kDiffers;
  // All that an opening wrote follows one and the same past, so the last offset speaks for all.
  const OpeningId theirs = then.spans.back().opening;
  const OpeningId ours = SpanBefore(now.spans, then.end())->opening;
  if (theirs == kForgottenOpenings || ours == kForgottenOpenings) {
    return agree ? Continuity::kSame : Continuity::kUnknown;
  }
  return theirs == ours ? Continuity::kSame : Continuity::kDiffers;
}

std::optional<Offset> Fork(const History& then, const History& now, bool latest_is_over) {
  if (then.stream != now.stream) return 0;
  // The spans say that it differs and the records do not: damage may have cost the log a mark.
  if (LandmarksAgree(then, now)) return std::nullopt;
  if (!AreRelated(then, now)) {
    // It may be a backup, whose unmarked openings are named after an id of its own.
    return IsOneOpening(now.spans.front().opening) ? std::optional<Offset>(0) : std::nullopt;
  }
  for (auto theirs = then.spans.rbegin(); IsOneOpening(theirs->opening); ++theirs) {
    const auto ours = std::ranges::find(now.spans, theirs->opening, &Span::opening);
    if (ours == now.spans.end()) continue;  // It ends at the first, which they share.
    const bool is_latest = ours + 1 == now.spans.end();
    // What is forgotten may be shared too. And no span tells where one opening's past forked.
    if (is_latest ? !latest_is_over && ours->end <= theirs->end
                  : ours[1].opening == kForgottenOpenings) {
      break;
    }
    const std::optional<Offset> fork = ForkWithin(*theirs, *ours);
    return fork == then.end() ? std::nullopt : fork;
  }
  return std::nullopt;
}

}  // namespace oncelog::state
