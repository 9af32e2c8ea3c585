// Random operations on keyed state against a model, under aborts, restarts and changes of store.
#include <map>
#include <random>

#include "stream/processor_fixture.h"
#include "support/fake_storage.h"
#include "support/scale.h"
#include "support/scratch.h"

namespace oncelog::test {
namespace {

// What a Context does on record time, as plainly as can be.
class ModelContext {
 public:
  std::optional<std::string> Get(const std::string& key) {
    Expire();
    return values_.contains(key) ? std::optional(values_[key].first) : std::nullopt;
  }
  absl::Status Put(const std::string& key, const std::string& value) {
    return PutFor(key, value, std::chrono::years(1000));
  }
  absl::Status PutFor(const std::string& key, const std::string& value, Duration lifetime) {
    values_[key] = {value, now + lifetime};
    return absl::OkStatus();
  }
  absl::Status Erase(std::string_view key) { return PutFor(std::string(key), "", Duration()); }
  absl::Status Scan(const std::string& prefix, const auto& visit) {
    Expire();
    for (const auto& [key, value] : std::map(values_)) {
      if (key.starts_with(prefix) && !visit(key, value.first)) break;
    }
    return absl::OkStatus();
  }
  absl::Status SetTimer(const std::string& name, Timestamp at) {
    timers_[name] = at;
    return absl::OkStatus();
  }
  absl::Status CancelTimer(const std::string& name) {
    timers_.erase(name);
    return absl::OkStatus();
  }
  Timestamp Now() const { return now; }

  // Takes the first that is due by `time`, and moves the clock to it.
  std::optional<std::string> TakeTimer(Timestamp time) {
    const auto first = std::ranges::min_element(timers_, {}, [](auto& one) { return one.second; });
    if (first == timers_.end() || first->second > std::max(now, time)) return std::nullopt;
    now = std::max(now, first->second);
    return timers_.extract(first).key();
  }
  std::size_t Entries() {
    Expire();
    return values_.size() + timers_.size();
  }

  Timestamp now = {};

 private:
  void Expire() {
    std::erase_if(values_, [&](const auto& one) { return one.second.second <= now; });
  }

  std::map<std::string, std::pair<std::string, Timestamp>> values_;
  std::map<std::string, Timestamp> timers_;
};

// Does what `seed` says, and returns all that it saw. Keys share long prefixes, and have odd bytes.
std::string Play(std::uint64_t seed, auto& context) {
  std::mt19937_64 random(seed);
  const auto any_key = [&] {
    std::string key = random() % 2 == 0 ? "a long prefix/" : "";
    for (std::size_t size = random() % 4; size > 0; --size) key += "\0ab\xff"[random() % 4];
    return key;
  };
  std::string seen = std::to_string(context.Now().time_since_epoch().count());
  for (std::size_t steps = random() % 12; steps > 0; --steps) {
    const std::string key = any_key();
    const std::string value(random() % 3 == 0 ? random() % 200 : 1, static_cast<char>(random()));
    const Duration time(random() % 300);
    std::size_t wanted = random() % 60;
    const bool erases = random() % 8 == 0;
    const auto visit = [&](std::string_view found, std::string_view its_value) {
      seen.append(" ").append(found).append("=").append(its_value);
      if (erases) EXPECT_OK(context.Erase(found));
      return wanted-- > 0;
    };
    const std::uint64_t choice = random() % 10;
    if (choice < 2) EXPECT_OK(context.Put(key, value));
    if (choice == 2 || choice == 3) EXPECT_OK(context.PutFor(key, value, time));
    if (choice == 4) EXPECT_OK(context.Erase(key));
    if (choice == 5) EXPECT_OK(context.SetTimer(key, context.Now() + time - Duration(20)));
    if (choice == 6) EXPECT_OK(context.CancelTimer(key));
    if (choice == 7) EXPECT_OK(context.Scan(key.substr(0, random() % 16), visit));
    if (choice > 7) seen += " " + context.Get(key).value_or("none");
  }
  return seen;
}

class KeyedModel : public ProcessorTest {
 protected:
  static bool Fails(std::uint64_t seed) { return seed % 9 == 0; }
  static std::uint64_t SeedOfTimer(std::string_view name, Timestamp now) {
    return std::hash<std::string_view>()(name) + now.time_since_epoch().count();
  }
  // Only some act, or they would set each other for ever.
  static std::string OnTimer(std::string_view name, auto& context) {
    const bool acts = context.Get("acted") != std::to_string(SeedOfTimer("", context.Now()));
    EXPECT_OK(context.Put("acted", std::to_string(SeedOfTimer("", context.Now()))));
    return std::string(name) + (acts ? Play(SeedOfTimer(name, context.Now()), context) : "");
  }

  void Restart() {
    processor_.reset();
    if (random_() % 2 == 0) ASSERT_OK(log_.Clean());
    options_.storage = random_() % 4 != 0 ? storage_ : nullptr;
    options_.max_records_per_transaction = 1 + static_cast<int>(random_() % 30);
    processor_ = Start([](const StoredRecord& record, Context& context) {
      const std::uint64_t seed = std::stoull(std::string(*record.value));
      RETURN_IF_ERROR(context.Send("out", {.value = Play(seed, context)}));
      return Fails(seed) ? absl::DataLossError("undo it") : absl::OkStatus();
    });
  }

  void FireInModel(Timestamp time) {
    while (const auto name = model_.TakeTimer(time)) wanted_.push_back(OnTimer(*name, model_));
  }
  void GiveOne() {
    const std::uint64_t seed = random_();
    const Timestamp time =
        model_.now + Duration(random_() % 50 == 0 ? 400 : random_() % 20) - Duration(5);
    ASSERT_OK(log_.Append({"in", 0}, {{.value = std::to_string(seed), .timestamp = time}}));
    FireInModel(time);
    model_.now = std::max(model_.now, time);
    if (!Fails(seed)) wanted_.push_back(Play(seed, model_));
    FireInModel(time);
  }

  std::mt19937_64 random_{Seed()};
  const std::shared_ptr<FakeStorage> storage_ = std::make_shared<FakeStorage>();
  std::unique_ptr<Processor> processor_;
  ModelContext model_;
  std::vector<std::string> wanted_;
};

TEST_F(KeyedModel, RandomOperationsGiveWhatTheModelDoes) {
  options_.time = TimeSource::kRecords;
  options_.on_error = [](const auto&, const auto&, Context&) { return absl::OkStatus(); };
  options_.on_timer = [](std::string_view name, Timestamp, Context& context) {
    return context.Send("out", {.value = OnTimer(name, context)});
  };
  ASSERT_OK(log_.Append({"in", 0}, {{.value = "0", .timestamp = model_.now}}));
  for (std::int64_t round = 0; round < Scaled(100); ++round) {
    if (round == 0 || random_() % 3 == 0) Restart();
    for (std::size_t count = 1 + random_() % 40; count > 0; --count) GiveOne();
    for (const Fault fault : {Fault::kTimeOut, Fault::kLoseAck, Fault::kRebalance}) {
      if (random_() % 3 == 0) simulation_.FailNext(Call::kCommitTransaction, fault);
    }
    ASSERT_OK(processor_->RunUntilIdle());
    ASSERT_EQ(Must(processor_->Get({"in", 0}, "ab")), model_.Get("ab"));
  }
  const std::vector<harness::Message> sent = Must(harness::ReadAll(log_, "out"));
  for (std::size_t i = 0; i < std::min(sent.size(), wanted_.size()); ++i) {
    ASSERT_EQ(sent[i].value, wanted_[i]) << "at output " << i;
  }
  EXPECT_EQ(sent.size(), wanted_.size());
  EXPECT_EQ(Must(harness::ReadTable(log_, "state")).size(),
            model_.Entries() + 1);  // And the clock.
}

}  // namespace
}  // namespace oncelog::test
