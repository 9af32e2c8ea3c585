#include "inspect/examine.h"

#include <algorithm>
#include <utility>

#include "base/shortage.h"
#include "base/status.h"

namespace oncelog::inspect {
namespace {

// Only the manifest says where a checkpoint was taken. Without it, that is after the last frame
// whose effect the checkpoint provably has. Applying the few that it cannot prove again is
// harmless.
class CheckpointFinder final : public Visitor {
 public:
  explicit CheckpointFinder(const state::State& state)
      : state_(state), next_stream_(state.topics().next_stream()) {}

  Position position() const { return position_; }

  absl::Status OnBatch(const format::BatchHead& batch, const LocatedFrame& at) override {
    return Note(Has(batch.stream, batch.first), at);
  }

  absl::Status OnEvent(const format::Event& event, const LocatedFrame& at) override {
    return Note(std::visit([this](const auto& alternative) { return Has(alternative); }, event),
                at);
  }

 private:
  absl::Status Note(bool known, const LocatedFrame& at) {
    if (at.segment.generation != 0) {
      position_ = at.segment.base + 1;
    } else if (known) {
      position_ = at.segment.base + at.position + at.frame.size;
    }
    return absl::OkStatus();
  }

  bool Has(StreamId stream, Offset offset) const {
    const state::PartitionRef partition = state_.topics().Find(stream);
    return partition ? offset < partition->end : stream < next_stream_;
  }
  bool HasId(auto id) const { return static_cast<std::int64_t>(id) < state_.ids().next(); }
  bool HasEnded(TransactionId id) const {
    return HasId(id) && state_.transactions().FindOpen(id) == nullptr;
  }

  bool Has(const format::End& end) const { return HasEnded(end.transaction); }
  bool Has(const format::Begin& begin) const { return HasId(begin.transaction); }
  bool Has(const format::OpenProducer& open) const { return HasId(open.id); }
  bool Has(const format::InitHolder& init) const { return HasId(init.producer.epoch); }
  bool Has(const format::ReserveIds& ids) const { return ids.limit <= state_.ids().limit(); }
  bool Has(const format::PutTopic& put) const { return put.first_stream < next_stream_; }
  bool Has(const format::Prepare& prepare) const {
    const state::Transaction* open = state_.transactions().FindOpen(prepare.transaction);
    return open != nullptr && open->prepared;
  }
  bool Has(const format::Trim& trim) const {
    const state::PartitionRef partition = state_.topics().Find(trim.stream);
    return partition && trim.start <= partition->start;
  }
  bool Has(const auto& /*other*/) const { return false; }

  const state::State& state_;
  const StreamId next_stream_;
  Position position_ = 1;
};

}  // namespace

absl::StatusOr<Examined> Examine(const storage::Directory& directory, FrameSink& sink,
                                 const InspectOptions& options) {
  ASSIGN_OR_RETURN(Survey taken, TakeSurvey(directory));
  Examined examined = {std::move(taken)};
  Survey& survey = examined.survey;
  const bool has_checkpoint = survey.checkpoint != nullptr;
  if (has_checkpoint && !survey.manifest) {
    CheckpointFinder finder(*survey.checkpoint);
    RETURN_IF_ERROR(Walk(survey, finder, {}).status());
    survey.covered = finder.position();
    const auto later =
        std::ranges::lower_bound(survey.segments, survey.covered, {}, &SegmentInfo::base);
    if (later != survey.segments.end()) survey.uncleaned = later->base;
  }
  examined.triage = std::make_unique<Triage>(
      has_checkpoint ? std::move(survey.checkpoint) : std::make_unique<state::State>(), sink);
  Triage& triage = *examined.triage;
  if (!has_checkpoint && !survey.HasWholeHistory()) triage.BeginWithoutState();

  ASSIGN_OR_RETURN(Walked walked, Walk(survey, triage, options));
  examined.end = walked.end;
  Inspection& found = examined.found = std::move(walked.found);
  ASSIGN_OR_RETURN(found.losses, triage.Finish());
  found.damage.insert(found.damage.begin(), survey.damage.begin(), survey.damage.end());
  if (const auto& contradiction = triage.contradiction()) found.damage.push_back(*contradiction);
  if (!survey.manifest && !survey.HasWholeHistory()) {
    found.losses.push_back({.kind = Loss::Kind::kState,
                            .description = "the list of files: if a segment is missing as well, "
                                           "it passes for one that cleaning removed"});
  }
  if (found.damage.empty()) found.losses.clear();  // A live writer's cleaner made the gaps.
  return examined;
}

}  // namespace oncelog::inspect

namespace oncelog {

absl::StatusOr<Inspection> VerifyLog(const std::filesystem::path& directory,
                                     const InspectOptions& options) {
  return OrOutOfMemory([&]() -> absl::StatusOr<Inspection> {
    const storage::Directory files(os::PosixFileSystem(), directory);
    inspect::FrameSink nowhere;
    ASSIGN_OR_RETURN(inspect::Examined examined, inspect::Examine(files, nowhere, options));
    return std::move(examined.found);
  });
}

}  // namespace oncelog
