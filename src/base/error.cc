#include "oncelog/error.h"

#include <array>
#include <cstddef>
#include <new>
#include <ostream>

#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "base/formatted.h"
#include "base/shortage.h"
#include "base/status.h"

namespace oncelog {
namespace {

constexpr const char* kErrorPayload = "oncelog/error";
constexpr const char* kResendPayload = "oncelog/resend";
constexpr const char* kShortagePayload = "oncelog/shortage";

struct ErrorTraits {
  const char* name;
  absl::StatusCode code;
  Remedy remedy;
};

using Code = absl::StatusCode;

// In the order of Error.
constexpr auto kErrors = std::to_array<ErrorTraits>({
    {"kNone", Code::kOk, Remedy::kNone},
    {"kOther", Code::kUnknown, Remedy::kRestart},
    {"kOutOfOrderSequence", Code::kFailedPrecondition, Remedy::kFixInput},
    {"kSequenceReused", Code::kAlreadyExists, Remedy::kFixInput},
    {"kUnknownProducer", Code::kNotFound, Remedy::kRestart},
    {"kFenced", Code::kFailedPrecondition, Remedy::kRestart},
    {"kInvalidState", Code::kFailedPrecondition, Remedy::kFixInput},
    {"kTransactionAborted", Code::kAborted, Remedy::kAbortTransaction},
    {"kOutcomeUnknown", Code::kUnknown, Remedy::kRetry},
    {"kOffsetOutOfRange", Code::kOutOfRange, Remedy::kFixInput},
    {"kUnknownTopic", Code::kNotFound, Remedy::kFixInput},
    {"kTooLarge", Code::kInvalidArgument, Remedy::kFixInput},
    {"kLocked", Code::kUnavailable, Remedy::kRetry},
    {"kClosed", Code::kFailedPrecondition, Remedy::kRestart},
    {"kCorrupt", Code::kDataLoss, Remedy::kRestart},
    {"kDiskFull", Code::kResourceExhausted, Remedy::kRetry},
    {"kIo", Code::kInternal, Remedy::kRestart},
    {"kInvalidArgument", Code::kInvalidArgument, Remedy::kFixInput},
    {"kUnsupported", Code::kUnimplemented, Remedy::kFixInput},
    {"kUnavailable", Code::kUnavailable, Remedy::kRetry},
    {"kKeyReused", Code::kAlreadyExists, Remedy::kFixInput},
});

const ErrorTraits& TraitsOf(Error error) {
  const auto index = static_cast<std::size_t>(error);
  return kErrors[index < kErrors.size() ? index : static_cast<std::size_t>(Error::kOther)];
}

absl::Status NewError(Error error, std::string_view message, const char* mark = nullptr) {
  const ErrorTraits& traits = TraitsOf(error);
  absl::Status status(traits.code, {message.data(), message.size()});
  status.SetPayload(kErrorPayload, absl::Cord(traits.name));
  if (mark != nullptr) status.SetPayload(mark, absl::Cord());
  return status;
}

// A new status needs memory, and a copy of one does not. So these are made when the library is
// loaded, and stand in where there is none left. An error's kind must survive that, since it tells
// the caller whether anything was stored.
struct SpareErrors {
  SpareErrors() {
    constexpr std::string_view kNoWords = "there was no memory left to describe this error";
    for (std::size_t i = 1; i < kErrors.size(); ++i) {
      plain[i] = NewError(static_cast<Error>(i), kNoWords);
      dropped[i] = NewError(static_cast<Error>(i),
                            "the producer gave up on records, so send them again", kResendPayload);
    }
  }

  static const SpareErrors& Get() {
    static const auto* const spares = new SpareErrors;  // A static Log may outlive it otherwise.
    return *spares;
  }

  std::array<absl::Status, kErrors.size()> plain;
  std::array<absl::Status, kErrors.size()> dropped;
  absl::Status out_of_memory =
      NewError(Error::kUnavailable,
               "out of memory; free some, or raise the limit on it (ulimit -v), then retry",
               kShortagePayload);
};
[[maybe_unused]] const SpareErrors& spares_made_early = SpareErrors::Get();

}  // namespace

Error ErrorOf(const absl::Status& status) {
  if (status.ok()) return Error::kNone;
  if (const auto name = status.GetPayload(kErrorPayload)) {
    for (std::size_t i = 1; i < kErrors.size(); ++i) {
      if (*name == kErrors[i].name) return static_cast<Error>(i);
    }
  }
  return Error::kOther;
}

absl::Status MakeError(Error error, std::string_view message) {
  absl::Status status;
  return HadMemoryFor([&] { status = NewError(error, message); }) ? status : Undescribed(error);
}

absl::Status Undescribed(Error error) {
  return SpareErrors::Get().plain[static_cast<std::size_t>(&TraitsOf(error) - kErrors.data())];
}

absl::Status Shortage(std::string_view message) {
  return OrOutOfMemory([&] { return NewError(Error::kUnavailable, message, kShortagePayload); });
}

bool IsShortage(const absl::Status& status) {
  return status.GetPayload(kShortagePayload).has_value();
}

absl::Status OutOfMemory() { return SpareErrors::Get().out_of_memory; }

absl::Status CheckSomeMemoryIsFree() {
  void* volatile const probe = ::operator new(16 << 10, std::nothrow);
  if (probe == nullptr) return OutOfMemory();
  ::operator delete(probe);
  return absl::OkStatus();
}

Remedy RemedyFor(const absl::Status& status) {
  return status.GetPayload(kResendPayload) ? Remedy::kResend : TraitsOf(ErrorOf(status)).remedy;
}

absl::Status Dropped(const absl::Status& cause) {
  if (RemedyFor(cause) != Remedy::kRetry) return cause;
  absl::Status status = SpareErrors::Get().dropped[static_cast<std::size_t>(ErrorOf(cause))];
  HadMemoryFor([&] {
    status = NewError(ErrorOf(cause), Formatted("%s (%s)", MessageOf(status), MessageOf(cause)),
                      kResendPayload);
  });
  return status;
}

std::ostream& operator<<(std::ostream& out, Error error) { return out << TraitsOf(error).name; }

std::string Quoted(std::string_view bytes) {
  constexpr std::size_t kShown = 120;
  const std::string_view shown = bytes.substr(0, kShown);
  const std::string escaped = absl::CHexEscape({shown.data(), shown.size()});
  if (bytes.size() <= kShown) return Formatted("'%s'", escaped);
  return Formatted("'%s...' (%d bytes)", escaped, bytes.size());
}

}  // namespace oncelog
