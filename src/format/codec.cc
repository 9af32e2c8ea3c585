#include "format/codec.h"

#include <algorithm>
#include <memory>

#include "base/per_thread.h"
#include "base/shortage.h"
#include "base/status.h"
#include "format/hash.h"

#ifdef ONCELOG_HAVE_LZ4
#include <lz4.h>
#endif
#ifdef ONCELOG_HAVE_ZSTD
#include <zstd.h>
#include <zstd_errors.h>
#endif

namespace oncelog::format {
namespace {

struct Codec {
  // Fills `out`, which has the input's size, and returns how much of it was used; 0 on failure.
  std::size_t (*compress)(std::string_view in, std::string& out) = nullptr;
  // Allocates `size` only as far as the input bears it out. False if that is malformed.
  absl::StatusOr<bool> (*decompress)(std::string_view in, std::size_t size,
                                     std::string& out) = nullptr;
};

#ifdef ONCELOG_HAVE_LZ4
std::size_t CompressLz4(std::string_view in, std::string& out) {
  return LZ4_compress_default(in.data(), out.data(), static_cast<int>(in.size()),
                              static_cast<int>(out.size()));
}

absl::StatusOr<bool> DecompressLz4(std::string_view in, std::size_t size, std::string& out) {
  if (size / 255 > in.size()) return false;  // Beyond LZ4's best ratio.
  out.resize(size);
  return LZ4_decompress_safe(in.data(), out.data(), static_cast<int>(in.size()),
                             static_cast<int>(size)) == static_cast<int>(size);
}

constexpr Codec kLz4Codec = {CompressLz4, DecompressLz4};
#else
constexpr Codec kLz4Codec;
#endif

#ifdef ONCELOG_HAVE_ZSTD
template <typename Context, Context* (*kCreate)(), std::size_t (*kFree)(Context*)>
struct ZstdContext {
  // This thread's. Null while there is no memory for it.
  static Context* Get() {
    auto& kept = PerThread<ZstdContext>().context;
    if (kept == nullptr) kept.reset(kCreate());
    return kept.get();
  }

  std::unique_ptr<Context, decltype(kFree)> context{nullptr, kFree};
};

std::size_t CompressZstd(std::string_view in, std::string& out) {
  ZSTD_CCtx* const context = ZstdContext<ZSTD_CCtx, ZSTD_createCCtx, ZSTD_freeCCtx>::Get();
  if (context == nullptr) return 0;
  const std::size_t size =
      ZSTD_compressCCtx(context, out.data(), out.size(), in.data(), in.size(), 1);
  return ZSTD_isError(size) != 0 ? 0 : size;
}

absl::StatusOr<bool> DecompressZstd(std::string_view in, std::size_t size, std::string& out) {
  ZSTD_DCtx* const context = ZstdContext<ZSTD_DCtx, ZSTD_createDCtx, ZSTD_freeDCtx>::Get();
  if (context == nullptr) return OutOfMemory();
  // zstd's best ratio is no bound to speak of, so room grows only while the output overflows it.
  for (std::size_t room = 32 * in.size() + (1 << 20);; room *= 4) {
    out.resize(std::min(room, size));
    const std::size_t got =
        ZSTD_decompressDCtx(context, out.data(), out.size(), in.data(), in.size());
    if (room >= size || ZSTD_getErrorCode(got) != ZSTD_error_dstSize_tooSmall) return got == size;
  }
}

constexpr Codec kZstdCodec = {CompressZstd, DecompressZstd};
#else
constexpr Codec kZstdCodec;
#endif

Codec CodecFor(Compression codec) {
  if (codec == Compression::kLz4) return kLz4Codec;
  return codec == Compression::kZstd ? kZstdCodec : Codec{};
}

}  // namespace

absl::Status CheckCodec(Compression codec) {
  if (codec == Compression::kNone || CodecFor(codec).compress != nullptr) return absl::OkStatus();
  if (codec != Compression::kLz4 && codec != Compression::kZstd) {
    return Fail(Error::kInvalidArgument, "%d is no Compression; use kNone, kLz4 or kZstd",
                static_cast<int>(codec));
  }
  return Fail(Error::kUnsupported, "this oncelog was built without %s; build it with that library",
              codec == Compression::kLz4 ? "LZ4" : "zstd");
}

bool Compress(Compression codec, std::string_view records, std::string& packed) {
  constexpr std::size_t kHeadGrowth = 12;  // The raw size and the fingerprint.
  const auto compress = CodecFor(codec).compress;
  if (compress == nullptr) return false;
  packed.resize(records.size());
  packed.resize(compress(records, packed));
  return !packed.empty() && packed.size() + kHeadGrowth < records.size();
}

absl::Status Decompress(const BatchHead& head, std::string_view packed, std::string& records) {
  RETURN_IF_ERROR(CheckCodec(head.codec));
  const auto decompress = CodecFor(head.codec).decompress;
  ASSIGN_OR_RETURN(const bool whole,
                   decompress != nullptr ? decompress(packed, head.raw_size, records) : false);
  if (!whole || Hash(records) != head.fingerprint) {
    return MakeError(Error::kCorrupt, "a batch does not decompress to what was stored");
  }
  return absl::OkStatus();
}

}  // namespace oncelog::format
