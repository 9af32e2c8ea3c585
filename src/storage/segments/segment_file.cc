#include "storage/segments/segment_file.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "base/status.h"
#include "format/fields.h"
#include "format/hash.h"

namespace oncelog::storage {
namespace {

absl::Status WalkOpenFile(const Directory& directory, const SegmentInfo& segment, os::File& file,
                          std::uint64_t begin,
                          absl::FunctionRef<absl::Status(const FrameWalker&)> visit,
                          std::uint64_t enough = UINT64_MAX) {
  ASSIGN_OR_RETURN(const std::uint64_t size, file.Size());
  FrameWalker walker(file, segment.salt, begin, std::min(size, segment.length));
  while (walker.next() < enough && walker.Next()) RETURN_IF_ERROR(visit(walker));
  RETURN_IF_ERROR(walker.status());
  if (walker.next() < std::min(segment.length, enough))
    return DamagedFrame(directory, segment, walker.next());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<SegmentFile> SegmentFile::Open(const Directory& directory,
                                              const SegmentInfo& segment, os::OpenMode mode) {
  const std::string name = SegmentName(segment);
  ASSIGN_OR_RETURN(auto file, directory.Open(name, mode));
  std::array<char, format::SegmentHeader::kBytes> bytes = {};
  ASSIGN_OR_RETURN(const std::size_t got, file->Read(0, absl::MakeSpan(bytes)));
  ASSIGN_OR_RETURN(const auto header,
                   format::SegmentHeader::Parse({bytes.data(), got}, directory.PathOf(name)));
  if (header.base != segment.base || header.generation != segment.generation) {
    return format::Corrupt(directory.PathOf(name), 0, "it has another segment's header");
  }
  return SegmentFile{std::move(file), header};
}

absl::StatusOr<SegmentFile> SegmentFile::OpenListed(const Directory& directory,
                                                    const SegmentInfo& segment) {
  absl::StatusOr<SegmentFile> opened = Open(directory, segment);
  RETURN_IF_ERROR(directory.Required(opened.status(), SegmentName(segment)));
  if (opened->header.salt != segment.salt) {
    return format::Corrupt(directory.PathOf(SegmentName(segment)), 0, "it is from another log");
  }
  return opened;
}

absl::Status WalkSegment(const Directory& directory, const SegmentInfo& segment,
                         absl::FunctionRef<absl::Status(const FrameWalker&)> visit) {
  ASSIGN_OR_RETURN(const SegmentFile opened, SegmentFile::OpenListed(directory, segment));
  return WalkOpenFile(directory, segment, *opened.file, kFirstFrameAt, visit);
}

absl::Status SampleSegment(const Directory& directory, const SegmentInfo& segment) {
  constexpr std::uint64_t kSampleBytes = 4 << 20;
  ASSIGN_OR_RETURN(const SegmentFile opened, SegmentFile::OpenListed(directory, segment));
  const auto accept = [](const FrameWalker& /*at*/) { return absl::OkStatus(); };
  return WalkOpenFile(directory, segment, *opened.file, kFirstFrameAt, accept, kSampleBytes);
}

// Linux tells of a failed sync only those who had the file open then, and keeps the lost pages in
// its cache as if they were written. So a later sync succeeds, and proves nothing by itself.
absl::Status SyncForWriter(const Directory& directory, const SegmentInfo& segment,
                           std::uint64_t begin, std::uint64_t end) {
  {
    ASSIGN_OR_RETURN(const auto file, directory.Open(SegmentName(segment), os::OpenMode::kRead));
    RETURN_IF_ERROR(file->Sync());
  }
  const auto on_disk = SegmentFile::Open(directory, segment, os::OpenMode::kReadFromDisk);
  if (on_disk.ok()) {
    FrameWalker walker(*on_disk->file, on_disk->header.salt, begin, end);
    while (walker.Next()) continue;
    if (walker.next() >= end) return absl::OkStatus();
    RETURN_IF_ERROR(walker.status());
  } else if (RemedyFor(on_disk.status()) == Remedy::kRetry || os::IsMissing(on_disk.status())) {
    return on_disk.status();
  }
  return Fail(Error::kIo,
              "the disk has not stored all that was written to %s; check the disk, and reopen the "
              "log's writer, whose next sync stores it",
              directory.PathOf(SegmentName(segment)));
}

absl::Status CopyFrames(const Directory& directory, const SegmentInfo& segment, os::File& source,
                        const format::SegmentHeader& header, std::uint64_t begin, os::File& target,
                        KeepGoing keep_going) {
  constexpr std::size_t kChunkBytes = 1 << 20;
  std::uint64_t position = begin <= kFirstFrameAt ? 0 : begin;
  std::string chunk = position == 0 ? header.Encode() : "";
  const auto write = [&] {
    RETURN_IF_ERROR(target.Write(position, chunk));
    position += chunk.size();
    chunk.clear();
    return keep_going();
  };
  const auto copy = [&](const FrameWalker& at) {
    chunk += at.bytes();
    return chunk.size() >= kChunkBytes ? write() : absl::OkStatus();
  };
  RETURN_IF_ERROR(WalkOpenFile(directory, segment, source, position + chunk.size(), copy));
  return write();
}

absl::Status DamagedFrame(const Directory& directory, const SegmentInfo& segment,
                          std::uint64_t position) {
  return format::Corrupt(directory.PathOf(SegmentName(segment)), position,
                         "a frame that was durable is missing or fails its checksum");
}

absl::Status MalformedFrame(const Directory& directory, const SegmentInfo& segment,
                            std::uint64_t position) {
  return format::Corrupt(directory.PathOf(SegmentName(segment)), position,
                         "a frame is malformed, or contradicts those before it");
}

template <typename Entry>
absl::Status SegmentWriter::AddFrame(const Entry& entry, format::FrameType type,
                                     std::string_view head, std::string_view body,
                                     std::uint64_t hash) {
  constexpr std::size_t kDrainAt = 1 << 20;
  const std::size_t at = buffer_.size();
  buffer_.resize(at + format::Frame::kMaxOverhead + body.size());
  const format::FrameBuilder frame(&buffer_[at], {info_.salt, written_ + at}, type, 0);
  char* const body_at = std::copy(head.begin(), head.end(), frame.head());
  std::copy(body.begin(), body.end(), body_at);
  const std::uint32_t size = frame.Finish({body_at, body.size()}, hash);
  buffer_.resize(at + size);
  index_->Add(entry, static_cast<std::uint32_t>(written_ + at), size);
  return buffer_.size() >= kDrainAt ? Drain() : absl::OkStatus();
}

absl::Status SegmentWriter::Add(const format::BatchHead& batch, std::string_view body,
                                std::uint64_t hash) {
  std::array<char, format::Frame::kMaxHeadBytes> head;  // NOLINT(*-member-init)
  const std::string_view used(head.data(), batch.Put(head.data()));
  return AddFrame(batch, format::FrameType::kBatch, used, body, hash);
}

absl::Status SegmentWriter::Add(const format::End& end) {
  const std::string body = format::Encode(end);
  return AddFrame(end, format::FrameType::kEnd, "", body, format::Hash(body));
}

absl::StatusOr<SegmentInfo> SegmentWriter::Finish() {
  RETURN_IF_ERROR(Drain());
  RETURN_IF_ERROR(file_->Sync());
  info_.length = written_;
  index_->NoteAborts(info_);
  return info_;
}

absl::Status SegmentWriter::Drain() {
  if (size() > UINT32_MAX) {
    return Fail(Error::kTooLarge, "a cleaned segment of %s would pass 4 GiB; lower segment_bytes",
                Quoted(directory_.path()));
  }
  if (file_ == nullptr) {
    ASSIGN_OR_RETURN(file_, directory_.Open(SegmentName(info_), os::OpenMode::kCreate));
  }
  RETURN_IF_ERROR(directory_.WriteBulk(*file_, written_, buffer_));
  written_ += buffer_.size();
  buffer_.clear();
  return absl::OkStatus();
}

}  // namespace oncelog::storage
