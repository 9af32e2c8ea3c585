// A StateStorage in memory, which outlives its users and fails on cue.
#ifndef ONCELOG_TESTS_SUPPORT_FAKE_STORAGE_H_
#define ONCELOG_TESTS_SUPPORT_FAKE_STORAGE_H_

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "oncelog/error.h"
#include "stream/keyed/storage.h"

namespace oncelog::test {

// For one thread.
class FakeStorage final : public StateStorage {
 public:
  using Contents = std::map<std::string, std::string, std::less<>>;

  absl::StatusOr<std::unique_ptr<stream::Database>> Open(const std::string& name) override {
    std::string own = name;
    while (in_use_[own]) own += '+';
    return std::make_unique<Database>(*this, stores[own], in_use_[own]);
  }

  std::map<std::string, Contents> stores;
  int rebuilds = 0;         // How often one that held anything was cleared.
  bool is_damaged = false;  // Reads fail until a store is cleared.
  bool never_reads = false;
  bool is_full = false;

 private:
  class Database final : public stream::Database {
   public:
    Database(FakeStorage& storage, Contents& contents, bool& in_use)
        : storage_(storage), contents_(contents), in_use_(in_use) {
      in_use_ = true;
    }
    ~Database() override { in_use_ = false; }

    absl::StatusOr<std::optional<std::string>> Get(std::string_view key) const override {
      if (absl::Status readable = CheckReadable(); !readable.ok()) return readable;
      const auto found = contents_.find(key);
      return found != contents_.end() ? std::optional(found->second) : std::nullopt;
    }
    absl::Status Range(std::string_view prefix, std::string_view from, Visit visit) const override {
      auto at = contents_.lower_bound(from);
      while (at != contents_.end() && at->first.starts_with(prefix) &&
             visit(at->first, at->second)) {
        ++at;
      }
      return CheckReadable();
    }
    void Stage(std::string_view key, std::optional<std::string_view> value) override {
      staged_.emplace_back(key, value);
    }
    absl::Status Commit() override {
      if (storage_.is_full) return MakeError(Error::kDiskFull, "the store's disk is full");
      for (const auto& [key, value] : std::exchange(staged_, {})) {
        contents_.erase(key);
        if (value) contents_[key] = *value;
      }
      return absl::OkStatus();
    }
    absl::Status Clear() override {
      storage_.rebuilds += contents_.empty() ? 0 : 1;
      storage_.is_damaged = false;
      contents_.clear();
      staged_.clear();
      return absl::OkStatus();
    }

   private:
    absl::Status CheckReadable() const {
      const bool fails = storage_.is_damaged || storage_.never_reads;
      return MakeError(fails ? Error::kIo : Error::kNone, "a bad block");
    }

    FakeStorage& storage_;
    Contents& contents_;
    bool& in_use_;
    std::vector<std::pair<std::string, std::optional<std::string>>> staged_;
  };

  std::map<std::string, bool> in_use_;
};

}  // namespace oncelog::test

#endif  // ONCELOG_TESTS_SUPPORT_FAKE_STORAGE_H_
