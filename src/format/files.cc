#include "format/files.h"

#include "base/status.h"
#include "format/fields.h"
#include "format/hash.h"

namespace oncelog::format {
namespace {

constexpr std::size_t kTrailerBytes = kEnvelopeBytes - kPreambleBytes;

// The version has a check of its own, to tell a newer file from a damaged one.
char* PutPreamble(char* out, FileKind kind, std::uint32_t version) {
  out += std::string_view("oncelog").copy(out, kPreambleBytes);
  *out++ = static_cast<char>(kind);
  return internal::PutWord(out, std::uint64_t{~version} << 32 | version);
}

std::string Preamble(FileKind kind, std::uint32_t version) {
  std::string bytes(kPreambleBytes, '\0');
  PutPreamble(bytes.data(), kind, version);
  return bytes;
}

bool IsSound(const Manifest& manifest) {
  constexpr std::uint64_t kFar = std::uint64_t{1} << 62;
  const SegmentInfo* before = nullptr;
  for (const SegmentInfo& segment : manifest.segments) {
    if (segment.base > kFar || segment.length > UINT32_MAX) return false;
    if (segment.sealed() && segment.length < SegmentHeader::kBytes) return false;
    if (!segment.sealed() && segment.generation != 0) return false;
    if (before != nullptr && (!before->sealed() || before->base >= segment.base)) return false;
    if (before && before->generation == 0 && before->base + before->length > segment.base)
      return false;
    before = &segment;
  }
  for (const CheckpointInfo& checkpoint : manifest.checkpoints) {
    if (checkpoint.position > kFar) return false;
  }
  return manifest.checkpoints.size() <= 2;
}

}  // namespace

absl::Status Corrupt(std::string_view path, std::uint64_t position, std::string_view what) {
  return Fail(Error::kCorrupt,
              "%s is damaged at position %d: %s; restore a backup, or copy what is whole with "
              "`oncelog salvage`",
              path, position, what);
}

std::string Wrap(FileKind kind, std::string_view payload, std::uint64_t salt) {
  std::string bytes = Preamble(kind, kVersion);
  bytes.reserve(kEnvelopeBytes + payload.size());
  bytes += payload;
  WireWriter(bytes).Word(Hash(payload) ^ salt);
  return bytes;
}

absl::StatusOr<std::string_view> Unwrap(FileKind kind, std::string_view bytes,
                                        std::string_view path, std::uint64_t salt) {
  if (bytes.size() < kEnvelopeBytes) {
    return Corrupt(path, bytes.size(), "the file ends too soon");
  }
  const auto version = static_cast<std::uint32_t>(WireReader(bytes.substr(8)).Word());
  if (version == 0 || !bytes.starts_with(Preamble(kind, version))) {
    return Corrupt(path, 0, "wrong magic number or version");
  }
  if (version > kVersion) {
    return Fail(Error::kUnsupported,
                "%s has format version %d, and this release reads up to %d; upgrade oncelog", path,
                version, kVersion);
  }
  const std::size_t trailer = bytes.size() - kTrailerBytes;
  const std::string_view payload = bytes.substr(kPreambleBytes, trailer - kPreambleBytes);
  if (WireReader(bytes.substr(trailer)).Word() != (Hash(payload) ^ salt)) {
    return Corrupt(path, kPreambleBytes, "wrong checksum");
  }
  return payload;
}

std::string SegmentHeader::Encode() const {
  std::string payload;
  WireWriter out(payload);
  for (const std::uint64_t word : {base, generation, salt, std::uint64_t{awaits_sync}}) {
    out.Word(word);
  }
  return Wrap(FileKind::kSegment, payload);
}

absl::StatusOr<SegmentHeader> SegmentHeader::Parse(std::string_view bytes, std::string_view path) {
  ASSIGN_OR_RETURN(const auto payload, Unwrap(FileKind::kSegment, bytes.substr(0, kBytes), path));
  WireReader in(payload);
  const SegmentHeader header = {in.Word(), in.Word(), in.Word(), in.Word() != 0};
  if (!in.done()) return Corrupt(path, kPreambleBytes, "malformed header");
  return header;
}

std::string Manifest::Encode() const { return Wrap(FileKind::kManifest, format::Encode(*this)); }

absl::StatusOr<Manifest> Manifest::Parse(std::string_view bytes, std::string_view path) {
  ASSIGN_OR_RETURN(const auto payload, Unwrap(FileKind::kManifest, bytes, path));
  Manifest manifest;
  if (!Decode(payload, manifest) || !IsSound(manifest)) {
    return Corrupt(path, kPreambleBytes, "malformed list of files");
  }
  return manifest;
}

// What Wrap() would give, without allocating: it is written after each sync.
WitnessBytes EncodeWitness(std::uint64_t log_id, Position durable) {
  WitnessBytes bytes = {};
  char* const payload = PutPreamble(bytes.data(), FileKind::kWitness, kVersion);
  char* const trailer = internal::PutWord(payload, durable);
  internal::PutWord(trailer, Hash({payload, sizeof durable}) ^ log_id);
  return bytes;
}

absl::StatusOr<Position> ParseWitness(std::uint64_t log_id, std::string_view bytes) {
  const auto payload = Unwrap(FileKind::kWitness, bytes, "", log_id);
  if (!payload.ok()) return MakeError(Error::kCorrupt, "the witness is damaged");
  return WireReader(*payload).Word();
}

}  // namespace oncelog::format
