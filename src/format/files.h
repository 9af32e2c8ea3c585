// The envelope around every file, and the contents of the small ones.
#ifndef ONCELOG_FORMAT_FILES_H_
#define ONCELOG_FORMAT_FILES_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "oncelog/types.h"

namespace oncelog::format {

inline constexpr std::uint32_t kVersion = 1;

// A place in the journal: a segment's base plus a position in its file. It only ever rises.
using Position = std::uint64_t;

// The last byte of the magic number.
enum class FileKind : char {
  kManifest = 'M',
  kSegment = 'S',
  kIndex = 'P',
  kIndexOfRuns = 'I',  // Release 1.0 writes these.
  kCheckpoint = 'C',
  kWitness = 'W',
  kReserve = 'R',
};

// What Wrap() puts before a payload, and what it adds in all.
inline constexpr std::size_t kPreambleBytes = 16;
inline constexpr std::size_t kEnvelopeBytes = kPreambleBytes + 8;

// What a file says that it is, given its preamble. Only Unwrap() checks that.
inline FileKind KindOf(std::string_view bytes) { return static_cast<FileKind>(bytes[7]); }

// kCorrupt, in the one wording that names file and position.
absl::Status Corrupt(std::string_view path, std::uint64_t position, std::string_view what);

// Magic number and version, `payload`, and a checksum that `salt` binds to its owner.
std::string Wrap(FileKind kind, std::string_view payload, std::uint64_t salt = 0);

// The payload. Errors: kCorrupt; kUnsupported for a newer version.
absl::StatusOr<std::string_view> Unwrap(FileKind kind, std::string_view bytes,
                                        std::string_view path, std::uint64_t salt = 0);

struct SegmentInfo {
  Position base = 0;
  std::uint64_t generation = 0;
  std::uint64_t salt = 0;
  std::uint64_t length = 0;  // 0 until it is sealed.
  // The range of the transactions that it aborts; 0 if none.
  TransactionId first_aborted = {};
  TransactionId last_aborted = {};

  bool sealed() const { return length != 0; }
  static auto Fields(auto& self) {
    return std::tie(self.base, self.generation, self.salt, self.length, self.first_aborted,
                    self.last_aborted);
  }
};

// The start of a segment file; frames follow it.
struct SegmentHeader {
  static constexpr std::size_t kBytes = 56;

  Position base = 0;
  std::uint64_t generation = 0;  // 0 as the journal wrote it; otherwise the cleaner's file number.
  std::uint64_t salt = 0;        // Random. Each frame's checksum depends on it.
  bool awaits_sync = false;      // Written under kPowerLoss: only synced frames were acknowledged.

  SegmentInfo info() const { return {base, generation, salt}; }
  std::string Encode() const;
  static absl::StatusOr<SegmentHeader> Parse(std::string_view bytes, std::string_view path);
};

struct CheckpointInfo {
  std::uint64_t number = 0;
  Position position = 0;  // It holds the effect of every frame before this.
  std::uint64_t salt = 0;
  bool operator==(const CheckpointInfo&) const = default;
  static auto Fields(auto& self) { return std::tie(self.number, self.position, self.salt); }
};

// Which files make up the log. It lists a segment, or its length, only once that is synced.
struct Manifest {
  std::uint64_t log_id = 0;
  std::uint64_t next_number = 1;  // For checkpoints and cleaned segments.
  bool cleaned = false;           // If not, the journal can be replayed without a checkpoint.
  std::vector<SegmentInfo> segments = {};        // In the journal's order.
  std::vector<CheckpointInfo> checkpoints = {};  // At most two, the older first.

  static auto Fields(auto& self) {
    return std::tie(self.log_id, self.next_number, self.cleaned, self.segments, self.checkpoints);
  }
  std::string Encode() const;
  static absl::StatusOr<Manifest> Parse(std::string_view bytes, std::string_view path);
};

// The witness file says how far the journal was durable at some time. Errors: kCorrupt.
using WitnessBytes = std::array<char, 32>;
WitnessBytes EncodeWitness(std::uint64_t log_id, Position durable);
absl::StatusOr<Position> ParseWitness(std::uint64_t log_id, std::string_view bytes);

}  // namespace oncelog::format

#endif  // ONCELOG_FORMAT_FILES_H_
