#include "stores/payload.h"

#include <random>

#include "absl/strings/str_format.h"
#include "suite/measure.h"

namespace oncelog::bench {

void RequireReadBack(const Digest& read, const Digest& written) {
  if (read == written) return;
  Abandon(absl::StrFormat("wrote %d records (sum %x), but read back %d (sum %x)", written.records,
                          written.sum, read.records, read.sum));
}

Payload::Payload() : bytes_((kPeriod + kLargestBatch) * kRecordBytes, '\0') {
  constexpr std::size_t kPeriodBytes = kPeriod * kRecordBytes;
  std::mt19937 random(1);
  for (std::size_t i = 0; i < bytes_.size(); ++i) {
    bytes_[i] = i < kPeriodBytes ? static_cast<char>(random()) : bytes_[i - kPeriodBytes];
  }
  for (std::string_view rest = bytes_; !rest.empty(); rest.remove_prefix(kRecordBytes)) {
    records_.push_back({rest.substr(0, kKeyBytes), rest.substr(kKeyBytes, kValueBytes)});
  }
}

Digest Payload::DigestOf(std::int64_t first, std::int64_t count) const {
  Digest period;
  period.AddPacked(Packed(first, kPeriod));
  Digest digest{count / kPeriod * kPeriod, count / kPeriod * period.sum};
  digest.AddPacked(Packed(first, static_cast<int>(count % kPeriod)));
  return digest;
}

}  // namespace oncelog::bench
