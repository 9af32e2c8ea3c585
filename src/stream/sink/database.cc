#include "stream/sink/database.h"

#include "base/status.h"

namespace oncelog::stream {

absl::StatusOr<SinkProgress> SinkDatabase::ParseUnlessFenced(std::string_view stored) const {
  if (has_claimed() && stored.empty()) {
    return Fail(Error::kInvalidState,
                "the database has no progress, though the sink stored one; store it with the "
                "records, or if those are gone too, create the sink again");
  }
  ASSIGN_OR_RETURN(SinkProgress progress, SinkProgress::Parse(stored));
  if (!has_claimed() || progress.instance <= instance_) return progress;
  return Fail(Error::kFenced,
              "a newer sink has taken over the database; stop this one, or give each a progress "
              "of its own");
}

absl::StatusOr<SinkProgress> SinkDatabase::Load() {
  SinkProgress progress;
  RETURN_IF_ERROR(Transact({}, [&](std::string_view stored) -> absl::StatusOr<std::string> {
    ASSIGN_OR_RETURN(progress, ParseUnlessFenced(stored));
    return progress.ToText();
  }));
  return progress;
}

absl::StatusOr<SinkProgress> SinkDatabase::Claim() {
  SinkProgress progress;
  RETURN_IF_ERROR(Transact({}, [&](std::string_view stored) -> absl::StatusOr<std::string> {
    ASSIGN_OR_RETURN(progress, ParseUnlessFenced(stored));
    progress.instance = has_claimed() ? instance_ : progress.instance + 1;
    return progress.ToText();
  }));
  instance_ = progress.instance;
  return progress;
}

absl::Status SinkDatabase::Commit(const Records& records, const SinkProgress& progress) {
  const std::string text = progress.ToText();
  return Transact(records, [&](std::string_view stored) -> absl::StatusOr<std::string> {
    if (stored == stored_) return text;
    RETURN_IF_ERROR(ParseUnlessFenced(stored).status());
    return Fail(Error::kTransactionAborted,
                "the database's progress is not the one that the sink stored last; unless the "
                "database was restored, check that it stores the progress with the records");
  });
}

// The verdict of `advance` counts, whatever the host's code has made of it. No lack of memory
// leaves through that code, which would leave its transaction open.
absl::Status SinkDatabase::Transact(const Records& records, Sink::Advance advance) {
  bool was_asked = false;
  absl::Status verdict;
  std::string next;
  const absl::Status written = write_(records, [&](std::string_view stored) {
    was_asked = true;
    absl::StatusOr<std::string> result = OrOutOfMemory([&]() -> absl::StatusOr<std::string> {
      ASSIGN_OR_RETURN(next, advance(stored));
      return next;
    });
    verdict = result.status();
    return result;
  });
  if (written.ok() && (!was_asked || !verdict.ok())) {
    return Fail(Error::kInvalidState,
                "the sink's write function succeeded %s, so records may be doubled; it must call "
                "that, and roll back if it fails",
                was_asked ? "although `advance` failed" : "without calling `advance`");
  }
  RETURN_IF_ERROR(verdict);
  RETURN_IF_ERROR(written);
  stored_ = std::move(next);
  return absl::OkStatus();
}

}  // namespace oncelog::stream
