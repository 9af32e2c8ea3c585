#include "broker/wire/compression.h"

#include <cstdint>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "base/status.h"
#include "broker/wire/codec.h"

#ifdef ONCELOG_HAVE_ZLIB
#define ZLIB_CONST
#include <zlib.h>
#endif
#ifdef ONCELOG_HAVE_SNAPPY
#include <snappy-c.h>
#endif
#ifdef ONCELOG_HAVE_LZ4
#include <lz4frame.h>
#endif
#ifdef ONCELOG_HAVE_ZSTD
#include <zstd.h>
#endif

namespace oncelog::broker {
namespace {

using Unpacked = absl::StatusOr<std::string>;

[[maybe_unused]] absl::Status Undecodable() {
  return MakeError(Error::kCorrupt, "a batch does not decompress; check the client's codec");
}

[[maybe_unused]] absl::Status TooLargeUnpacked(std::size_t most_bytes) {
  return Fail(Error::kTooLarge, "a batch decompresses to more than %d bytes; send smaller ones",
              most_bytes);
}

// What one call of a streaming decompressor did.
struct Step {
  bool failed = false;
  bool ended_frame = false;
  std::size_t read = 0;
  std::size_t written = 0;
};
using Stepper = absl::FunctionRef<Step(std::string_view in, absl::Span<char> out)>;

// Memory is taken only as the output comes, whatever size the input claims.
[[maybe_unused]] Unpacked Drain(std::string_view packed, std::size_t most_bytes, Stepper stepper) {
  constexpr std::size_t kPiece = 32 << 10;
  std::string out;
  for (Step step; !step.ended_frame || !packed.empty(); packed.remove_prefix(step.read)) {
    const std::size_t before = out.size();
    out.resize(before + kPiece);
    step = stepper(packed, absl::MakeSpan(out).subspan(before));
    if (step.failed || step.read + step.written == 0) return Undecodable();
    out.resize(before + step.written);
    if (out.size() > most_bytes) return TooLargeUnpacked(most_bytes);
  }
  return out;
}

#ifdef ONCELOG_HAVE_ZLIB
Unpacked UnpackGzip(std::string_view packed, std::size_t most_bytes) {
  constexpr int kGzipOnly = 16;
  z_stream stream = {};
  if (inflateInit2(&stream, MAX_WBITS + kGzipOnly) != Z_OK) return OutOfMemory();
  const absl::Cleanup end = [&] { inflateEnd(&stream); };
  return Drain(packed, most_bytes, [&](std::string_view in, absl::Span<char> out) -> Step {
    stream.next_in = reinterpret_cast<const Bytef*>(in.data());
    stream.avail_in = static_cast<uInt>(in.size());
    stream.next_out = reinterpret_cast<Bytef*>(out.data());
    stream.avail_out = static_cast<uInt>(out.size());
    const int result = inflate(&stream, Z_NO_FLUSH);
    if (result == Z_STREAM_END) inflateReset(&stream);
    return {result != Z_OK && result != Z_STREAM_END, result == Z_STREAM_END,
            in.size() - stream.avail_in, out.size() - stream.avail_out};
  });
}
#endif

#ifdef ONCELOG_HAVE_SNAPPY
// librdkafka sends one bare block. Java sends a header, and then blocks with their lengths.
Unpacked UnpackSnappy(std::string_view packed, std::size_t most_bytes) {
  constexpr std::string_view kJavaMagic("\x82SNAPPY\0", 8);
  constexpr int kJavaHeaderBytes = 16;
  const bool is_framed = packed.starts_with(kJavaMagic);
  Decoder in(packed);
  if (is_framed) in.Take(kJavaHeaderBytes);
  std::string out;
  do {
    const std::string_view block =
        in.Take(is_framed ? in.Fixed<std::int32_t>() : std::ssize(packed));
    std::size_t size = 0;
    if (snappy_uncompressed_length(block.data(), block.size(), &size) != SNAPPY_OK) {
      return Undecodable();
    }
    if (size > most_bytes - out.size()) return TooLargeUnpacked(most_bytes);
    out.resize(out.size() + size);
    char* const room = out.data() + out.size() - size;
    if (snappy_uncompress(block.data(), block.size(), room, &size) != SNAPPY_OK) {
      return Undecodable();
    }
  } while (!in.rest().empty());
  return out;
}
#endif

#ifdef ONCELOG_HAVE_LZ4
Unpacked UnpackLz4(std::string_view packed, std::size_t most_bytes) {
  LZ4F_dctx* context = nullptr;
  if (LZ4F_isError(LZ4F_createDecompressionContext(&context, LZ4F_VERSION))) return OutOfMemory();
  const absl::Cleanup end = [&] { LZ4F_freeDecompressionContext(context); };
  return Drain(packed, most_bytes, [&](std::string_view in, absl::Span<char> out) -> Step {
    std::size_t read = in.size();
    std::size_t written = out.size();
    const auto result = LZ4F_decompress(context, out.data(), &written, in.data(), &read, nullptr);
    return {LZ4F_isError(result) != 0, result == 0, read, written};
  });
}
#endif

#ifdef ONCELOG_HAVE_ZSTD
Unpacked UnpackZstd(std::string_view packed, std::size_t most_bytes) {
  ZSTD_DCtx* const context = ZSTD_createDCtx();
  if (context == nullptr) return OutOfMemory();
  const absl::Cleanup end = [&] { ZSTD_freeDCtx(context); };
  return Drain(packed, most_bytes, [&](std::string_view in, absl::Span<char> out) -> Step {
    ZSTD_inBuffer input = {in.data(), in.size(), 0};
    ZSTD_outBuffer output = {out.data(), out.size(), 0};
    const std::size_t result = ZSTD_decompressStream(context, &output, &input);
    return {ZSTD_isError(result) != 0, result == 0, input.pos, output.pos};
  });
}
#endif

}  // namespace

absl::StatusOr<std::string> Decompress(Codec codec, [[maybe_unused]] std::string_view packed,
                                       [[maybe_unused]] std::size_t most_bytes) {
#ifdef ONCELOG_HAVE_ZLIB
  if (codec == Codec::kGzip) return UnpackGzip(packed, most_bytes);
#endif
#ifdef ONCELOG_HAVE_SNAPPY
  if (codec == Codec::kSnappy) return UnpackSnappy(packed, most_bytes);
#endif
#ifdef ONCELOG_HAVE_LZ4
  if (codec == Codec::kLz4) return UnpackLz4(packed, most_bytes);
#endif
#ifdef ONCELOG_HAVE_ZSTD
  if (codec == Codec::kZstd) return UnpackZstd(packed, most_bytes);
#endif
  return Fail(Error::kUnsupported,
              "this broker was built without codec %d (1 is gzip, 2 snappy, 3 LZ4 and 4 zstd); "
              "build oncelog with its library, or change the client's compression.type",
              static_cast<int>(codec));
}

}  // namespace oncelog::broker
