#include "engine/upkeep/saved_state.h"

#include <memory>

#include "base/shortage.h"
#include "storage/segments/segment_file.h"

namespace oncelog::engine {
namespace {

// A state of its own, and the position in the journal that it has reached.
struct StateCopy {
  std::unique_ptr<state::State> state = {};  // Null if there is none to be had.
  Position end = 0;
};

StateCopy NewestCheckpointUpTo(const storage::Directory& directory, Position end) {
  absl::StatusOr<format::Manifest> manifest = storage::ReadManifest(directory);
  if (!manifest.ok()) return {};
  for (auto& listed = manifest->checkpoints; !listed.empty(); listed.pop_back()) {
    if (listed.back().position > end) continue;
    const absl::StatusOr<std::string> bytes = directory.ReadCheckpoint(listed.back());
    return {bytes.ok() ? state::State::Parse(*bytes) : nullptr, listed.back().position};
  }
  return {std::make_unique<state::State>()};
}

// Applies those of the segment's frames that the copy lacks.
absl::Status ReplayOnto(StateCopy& copy, const Context& context,
                        const format::SegmentInfo& segment) {
  const storage::Directory& directory = context.files.directory;
  format::Contents frame;
  const auto apply = [&](const storage::FrameWalker& at) {
    if (context.closed) return context.ClosedError();
    if (segment.base + at.next() <= copy.end) return absl::OkStatus();
    const bool follows = frame.Parse(at.frame()) && (frame.batch ? copy.state->Apply(*frame.batch)
                                                                 : copy.state->Apply(frame.event));
    return follows ? absl::OkStatus() : storage::MalformedFrame(directory, segment, at.position());
  };
  RETURN_IF_ERROR(storage::WalkSegment(directory, segment, apply));
  copy.end = segment.base + segment.length;
  return absl::OkStatus();
}

}  // namespace

std::optional<std::string> SerializeIfSmall(const ReadAccess& log) {
  if (log.state().HasMoreFieldsThan(log.context().environment.small_state)) return std::nullopt;
  return log.state().Serialize();
}

std::optional<std::string> RebuildState(const Context& context, const storage::View& view,
                                        Position end) {
  std::optional<std::string> bytes;
  HadMemoryFor([&] {
    StateCopy copy = NewestCheckpointUpTo(context.files.directory, end);
    if (copy.state == nullptr) return;
    for (std::size_t ordinal = 0; ordinal < view.size(); ++ordinal) {
      const format::SegmentInfo segment = view.InfoOf(ordinal);
      if (segment.generation != 0 || segment.base + segment.length <= copy.end) continue;
      if (segment.base > copy.end || !ReplayOnto(copy, context, segment).ok()) return;
    }
    if (copy.end == end) bytes = copy.state->Serialize();
  });
  return bytes;
}

}  // namespace oncelog::engine
