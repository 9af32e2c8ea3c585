// What a component such as oncelog::disk_state supplies: sorted bytes that outlive the process.
#ifndef ONCELOG_STREAM_KEYED_STORAGE_H_
#define ONCELOG_STREAM_KEYED_STORAGE_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "oncelog/processor.h"

namespace oncelog {
namespace stream {

// It never gives damaged bytes. A crash may undo its newest commits, each of them whole. After any
// error it is cleared before it is used again.
//
// For one thread, though Get() may run beside any call but Clear().
class Database {
 public:
  virtual ~Database() = default;

  virtual absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const = 0;

  // Visits the keys with `prefix`, in order and starting at `from`, until `visit` returns false.
  using Visit = absl::FunctionRef<bool(std::string_view key, std::string_view value)>;
  virtual absl::Status Range(std::string_view prefix, std::string_view from, Visit visit) const = 0;

  // Adds a change to the next commit. No value erases the key.
  virtual void Stage(std::string_view key, std::optional<std::string_view> value) = 0;
  virtual absl::Status Commit() = 0;

  // Leaves it empty, whatever state its files are in.
  virtual absl::Status Clear() = 0;
};

}  // namespace stream

// Thread-safe.
class StateStorage {
 public:
  virtual ~StateStorage() = default;

  // A database for this caller alone: what an earlier one left under `name`, which is a relative
  // path, or else an empty one.
  virtual absl::StatusOr<std::unique_ptr<stream::Database>> Open(const std::string& name) = 0;
};

}  // namespace oncelog

#endif  // ONCELOG_STREAM_KEYED_STORAGE_H_
