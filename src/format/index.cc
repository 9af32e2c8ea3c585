#include "format/index.h"

#include <algorithm>
#include <utility>

#include "format/fields.h"
#include "format/hash.h"

namespace oncelog::format {
namespace {

struct StreamRuns {
  StreamId stream = 0;
  std::uint32_t first = 0;  // In the table of runs.
  std::uint32_t count = 0;
};

// Pieces follow the file's envelope, so those of each run have a checksum of their own.
struct RunPieces {
  std::uint32_t end = 0;  // Among all pieces. They start where those of the run before end.
  std::uint32_t checksum = 0;
};

static_assert(sizeof(Run) == 32 && sizeof(StreamRuns) == 16 && sizeof(Undecided) == 16 &&
              sizeof(RunPieces) == 8 && sizeof(Piece) == 8);

template <typename T>
std::string_view BytesOfRows(absl::Span<const T> rows) {
  return {reinterpret_cast<const char*>(rows.data()), rows.size() * sizeof(T)};
}

template <typename T>
absl::Span<const T> RowsOfBytes(std::string_view bytes) {
  return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
}

template <typename T>
void PutTable(WireWriter& out, absl::Span<const T> rows) {
  out.Word(rows.size());
  out.Bytes(BytesOfRows(rows));
}

template <typename T>
absl::Span<const T> TakeTable(WireReader& in) {
  return RowsOfBytes<T>(in.Bytes(std::min<std::uint64_t>(in.Word(), UINT32_MAX) * sizeof(T)));
}

std::uint32_t ChecksumOf(absl::Span<const Piece> pieces, std::uint64_t salt) {
  return static_cast<std::uint32_t>(Hash(BytesOfRows(pieces)) ^ salt);
}

class StoredIndex final : public Index {
 public:
  StoredIndex(std::string_view file, const SegmentInfo& segment, std::shared_ptr<const void> owner,
              LoadPart load)
      : file_(file), segment_(segment), owner_(std::move(owner)), load_(std::move(load)) {}

  bool Parse() {
    const std::optional<std::string_view> tables = OpenEnvelope();
    if (!tables) return false;
    WireReader in(*tables);
    if (in.Word() != segment_.length) return false;
    aborted_bytes_ = in.Word();
    aborted_ = TakeTable<TransactionId>(in);
    undecided_ = TakeTable<Undecided>(in);
    streams_ = TakeTable<StreamRuns>(in);
    runs_ = TakeTable<Run>(in);
    if (has_pieces_) run_pieces_ = TakeTable<RunPieces>(in);
    return in.done() && AreRunsSound() && (!has_pieces_ || ArePiecesSound());
  }

  bool Reload() const override {
    return Load(file_.substr(0, file_.size() - after_envelope_.size()));
  }

  absl::Span<const Run> RunsOf(StreamId stream) const override {
    const auto* found = std::ranges::lower_bound(streams_, stream, {}, &StreamRuns::stream);
    if (found == streams_.end() || found->stream != stream) return {};
    return runs_.subspan(found->first, found->count);
  }

  std::optional<absl::Span<const Piece>> PiecesOf(StreamId /*stream*/,
                                                  absl::Span<const Run> runs) const override {
    if (!has_pieces_) return absl::Span<const Piece>();
    const auto first = static_cast<std::size_t>(runs.data() - runs_.data());
    const absl::Span<const Piece> pieces = PiecesOfRuns(first, first + runs.size());
    if (!load_) return pieces;
    if (!Load(BytesOfRows(pieces)) || !ArePiecesWhole(first, first + runs.size())) {
      return std::nullopt;
    }
    return pieces;
  }

  bool Aborts(TransactionId transaction) const override {
    return std::binary_search(aborted_.begin(), aborted_.end(), transaction);
  }

  std::vector<StreamId> streams() const override {
    std::vector<StreamId> ids;
    for (const StreamRuns& entry : streams_) ids.push_back(entry.stream);
    return ids;
  }

  std::vector<Undecided> undecided() const override {
    return {undecided_.begin(), undecided_.end()};
  }

  std::uint64_t aborted_bytes() const override { return aborted_bytes_; }

 private:
  bool Load(std::string_view part) const {
    const auto begin = static_cast<std::uint64_t>(part.data() - file_.data());
    return !load_ || load_({begin, begin + part.size()});
  }

  // The envelope of release 1.0 fills the file. Ours starts by saying how long it is.
  std::optional<std::string_view> OpenEnvelope() {
    const std::string_view start = file_.substr(0, kEnvelopeBytes);
    if (start.size() < kEnvelopeBytes || !Load(start)) return std::nullopt;
    has_pieces_ = KindOf(start) == FileKind::kIndex;
    const std::string_view envelope =
        has_pieces_ ? file_.substr(0, WireReader(start.substr(kPreambleBytes)).Word()) : file_;
    if (!Load(envelope)) return std::nullopt;
    const FileKind kind = has_pieces_ ? FileKind::kIndex : FileKind::kIndexOfRuns;
    const auto payload = Unwrap(kind, envelope, "", segment_.salt);
    if (!payload.ok()) return std::nullopt;
    WireReader in(*payload);
    if (has_pieces_ && in.Word() != envelope.size()) return std::nullopt;
    after_envelope_ = file_.substr(envelope.size());
    return in.rest();
  }

  bool AreRunsSound() const {
    const auto in_segment = [&](const Run& run) {
      return run.begin < run.end && run.end <= segment_.length && run.first >= 0 &&
             run.first < kOffsetLimit && run.offsets > 0;
    };
    const auto overlap = [](const Run& a, const Run& b) { return a.end > b.begin; };
    const auto has_its_runs = [&](const StreamRuns& entry) {
      if (entry.count == 0 || std::uint64_t{entry.first} + entry.count > runs_.size()) return false;
      const auto runs = runs_.subspan(entry.first, entry.count);
      return std::ranges::adjacent_find(runs, overlap) == runs.end();
    };
    return std::ranges::all_of(runs_, in_segment) && std::ranges::all_of(streams_, has_its_runs) &&
           std::ranges::adjacent_find(streams_, std::greater_equal(), &StreamRuns::stream) ==
               streams_.end();
  }

  bool ArePiecesSound() const {
    std::uint32_t end = 0;
    for (const RunPieces& run : run_pieces_) {
      if (run.end <= std::exchange(end, run.end)) return false;
    }
    return run_pieces_.size() == runs_.size() && after_envelope_.size() == end * sizeof(Piece) &&
           (load_ || ArePiecesWhole(0, runs_.size()));
  }

  // These two take runs by their places in the table.
  absl::Span<const Piece> PiecesOfRuns(std::size_t first, std::size_t end) const {
    const std::size_t begin = first == 0 ? 0 : run_pieces_[first - 1].end;
    return RowsOfBytes<Piece>(after_envelope_).subspan(begin, run_pieces_[end - 1].end - begin);
  }

  bool ArePiecesWhole(std::size_t first, std::size_t end) const {
    for (std::size_t run = first; run < end; ++run) {
      const absl::Span<const Piece> pieces = PiecesOfRuns(run, run + 1);
      if (ChecksumOf(pieces, segment_.salt) != run_pieces_[run].checksum) return false;
      std::uint64_t reached = runs_[run].begin;
      for (const Piece& piece : pieces) {
        if (piece.begin < std::exchange(reached, piece.range().end)) return false;
      }
      if (reached != runs_[run].end) return false;
    }
    return true;
  }

  const std::string_view file_;
  const SegmentInfo segment_;
  const std::shared_ptr<const void> owner_;
  const LoadPart load_;

  bool has_pieces_ = false;
  std::uint64_t aborted_bytes_ = 0;
  absl::Span<const TransactionId> aborted_;
  absl::Span<const Undecided> undecided_;
  absl::Span<const StreamRuns> streams_;
  absl::Span<const Run> runs_;
  absl::Span<const RunPieces> run_pieces_;
  std::string_view after_envelope_;
};

}  // namespace

std::string EncodeIndex(const Index& index, absl::Span<const TransactionId> aborted,
                        const SegmentInfo& segment) {
  std::vector<StreamRuns> streams;
  std::vector<RunPieces> run_pieces;
  std::uint32_t pieces_so_far = 0;
  for (const StreamId stream : index.streams()) {
    const absl::Span<const Run> runs = index.RunsOf(stream);
    streams.push_back({stream, static_cast<std::uint32_t>(run_pieces.size()),
                       static_cast<std::uint32_t>(runs.size())});
    for (const Run& run : runs) {
      const absl::Span<const Piece> pieces = *index.PiecesOf(stream, {&run, 1});
      pieces_so_far += static_cast<std::uint32_t>(pieces.size());
      run_pieces.push_back({pieces_so_far, ChecksumOf(pieces, segment.salt)});
    }
  }
  std::string payload;
  WireWriter out(payload);
  out.Word(0);  // The envelope's size, once it is known.
  out.Word(segment.length);
  out.Word(index.aborted_bytes());
  PutTable(out, aborted);
  PutTable<Undecided>(out, index.undecided());
  PutTable<StreamRuns>(out, streams);
  out.Word(run_pieces.size());
  for (const StreamRuns& entry : streams) out.Bytes(BytesOfRows(index.RunsOf(entry.stream)));
  PutTable<RunPieces>(out, run_pieces);
  internal::PutWord(payload.data(), payload.size() + kEnvelopeBytes);

  std::string file = Wrap(FileKind::kIndex, payload, segment.salt);
  file.reserve(file.size() + pieces_so_far * sizeof(Piece));
  for (const StreamRuns& entry : streams) {
    file += BytesOfRows(*index.PiecesOf(entry.stream, index.RunsOf(entry.stream)));
  }
  return file;
}

std::shared_ptr<const Index> ParseIndex(std::string_view bytes, const SegmentInfo& segment,
                                        std::shared_ptr<const void> owner, LoadPart load) {
  auto index = std::make_shared<StoredIndex>(bytes, segment, std::move(owner), std::move(load));
  return index->Parse() ? index : nullptr;
}

}  // namespace oncelog::format
