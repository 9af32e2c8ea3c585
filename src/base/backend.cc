#include "oncelog/backend.h"

#include "oncelog/error.h"

namespace oncelog {

absl::Status Backend::DeleteGroup(std::string_view /*group*/) {
  return MakeError(Error::kUnsupported, "this backend cannot delete groups; let the group expire");
}

absl::StatusOr<std::string> Backend::IdentityOf(std::string_view /*topic*/) {
  return std::string();
}

absl::Status Backend::Sync() { return absl::OkStatus(); }

}  // namespace oncelog
