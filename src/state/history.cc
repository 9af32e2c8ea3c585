#include "state/history.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "format/fields.h"

namespace oncelog::state {
namespace {

constexpr std::string_view kTokenVersion = "1.";
constexpr std::size_t kSpansBeforeOffset = 16;
constexpr std::ptrdiff_t kSpansAfterOffset = 4;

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

// Two copies of one log share the shorter of their spans from one opening. Whether a transaction
// that it left there, with records before `offset`, may have committed in `ours` alone.
bool MayRevealRecords(const Span& theirs, const Span& ours, Offset offset) {
  return (ours.end <= theirs.end && ours.prepared.value_or(offset) < offset) ||
         (theirs.end < ours.end && theirs.open.value_or(offset) < offset);
}

// For two histories that share all before the offset: whether they part later in such a way.
bool DecidedOtherwise(const History& then, const History& now) {
  auto theirs = SpanBefore(then.spans, then.offset);
  auto ours = SpanBefore(now.spans, then.offset);
  for (; theirs + 1 != then.spans.end() && ours + 1 != now.spans.end(); ++theirs, ++ours) {
    if (ours[1].opening == kForgottenOpenings) return false;
    if (theirs[1].opening != ours[1].opening) break;
  }
  const bool saw_more = theirs + 1 != then.spans.end() || theirs->end > ours->end;
  return saw_more && MayRevealRecords(*theirs, *ours, then.offset);
}

}  // namespace

bool Landmark::Contradicts(const Landmark& other) const {
  return first != other.first || written != other.written ||
         (fingerprint && other.fingerprint && fingerprint != other.fingerprint);
}

std::string TokenOf(History history) {
  Spans& spans = history.spans;
  if (history.offset == 0) spans = {Span{spans.front().opening}};
  DropEmptyLatest(spans);
  const auto later = SpanBefore(spans, history.offset) + 1;
  const std::ptrdiff_t kept = std::min(spans.cend() - later, kSpansAfterOffset);
  spans.erase(later + kept, spans.end());
  ForgetOld(spans, kSpansBeforeOffset + kept);
  return std::string(kTokenVersion) + absl::WebSafeBase64Escape(format::Encode(history));
}

std::optional<History> ParseToken(std::string_view token) {
  std::string bytes;
  History history;
  if (!token.starts_with(kTokenVersion) ||
      !absl::WebSafeBase64Unescape(std::string(token.substr(kTokenVersion.size())), &bytes) ||
      !format::Decode(bytes, history) || !IsSound(history.spans) || history.offset < 0 ||
      history.offset > history.end()) {
    return std::nullopt;
  }
  return history;
}

Continuity Compare(const History& then, const History& now) {
  if (!AreRelated(then, now) || now.end() < then.offset) return Continuity::kDiffers;
  // All that an opening wrote follows one and the same past, so the last offset speaks for all.
  const OpeningId theirs = SpanBefore(then.spans, then.offset)->opening;
  const OpeningId ours = SpanBefore(now.spans, then.offset)->opening;
  const bool agree = LandmarksAgree(then, now);
  // A record that was gone and is back may be another, unless one opening vouches for it.
  if (now.landmark && !agree && (then.landmark || !IsOneOpening(theirs))) {
    return Continuity::kDiffers;
  }
  if (theirs == kForgottenOpenings || ours == kForgottenOpenings) {
    return agree ? Continuity::kSame : Continuity::kUnknown;
  }
  return theirs != ours || DecidedOtherwise(then, now) ? Continuity::kDiffers : Continuity::kSame;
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
    const Offset fork = std::min(theirs->end, ours->end);
    if (fork < then.offset && !MayRevealRecords(*theirs, *ours, fork)) return fork;
    break;
  }
  return std::nullopt;
}

}  // namespace oncelog::state
