#include "storage/segments/segment_file.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include "base/status.h"

namespace oncelog::storage {
namespace {

absl::Status WalkOpenFile(const Directory& directory, const SegmentInfo& segment, os::File& file,
                          std::uint64_t begin,
                          absl::FunctionRef<absl::Status(const FrameWalker&)> visit) {
  ASSIGN_OR_RETURN(const std::uint64_t size, file.Size());
  FrameWalker walker(file, segment.salt, begin, std::min(size, segment.length));
  while (walker.Next()) RETURN_IF_ERROR(visit(walker));
  RETURN_IF_ERROR(walker.status());
  if (walker.next() != segment.length) return DamagedFrame(directory, segment, walker.next());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<SegmentFile> SegmentFile::Open(const Directory& directory,
                                              const SegmentInfo& segment) {
  const std::string name = SegmentName(segment);
  ASSIGN_OR_RETURN(auto file, directory.Open(name, os::OpenMode::kRead));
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

}  // namespace oncelog::storage
