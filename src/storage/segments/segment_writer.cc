#include "storage/segments/segment_writer.h"

#include <algorithm>
#include <array>

#include "base/status.h"
#include "format/fields.h"
#include "format/hash.h"

namespace oncelog::storage {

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
  RETURN_IF_ERROR(file_->Write(written_, buffer_));
  written_ += buffer_.size();
  buffer_.clear();
  return absl::OkStatus();
}

}  // namespace oncelog::storage
