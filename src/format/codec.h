// Compression of a batch's records: an LZ4 block or a zstd frame.
#ifndef ONCELOG_FORMAT_CODEC_H_
#define ONCELOG_FORMAT_CODEC_H_

#include <cstddef>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "format/batch.h"
#include "oncelog/types.h"

namespace oncelog::format {

// Errors: kUnsupported if the library was built without it; kInvalidArgument for no codec at all.
absl::Status CheckCodec(Compression codec);

// False if the records would get no smaller; they are then stored as they are.
[[nodiscard]] bool Compress(Compression codec, std::string_view records, std::string& packed);

// Gives exactly `head.raw_size` bytes with the batch's fingerprint.
// Errors: kUnsupported; kCorrupt, to which the caller adds the place.
absl::Status Decompress(const BatchHead& head, std::string_view packed, std::string& records);

}  // namespace oncelog::format

#endif  // ONCELOG_FORMAT_CODEC_H_
