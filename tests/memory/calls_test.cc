// The host's calls, when any of their allocations fails. None throws, and none loses or doubles.
#include <algorithm>
#include <set>
#include <string>
#include <vector>

#include "base/status.h"
#include "memory/shop.h"
#include "support/readable.h"
#include "support/word_table.h"

namespace oncelog::test {
namespace {

// A call that writes is refused and has stored nothing, or else it has stopped the log's writes.
// True if it was refused.
bool Recover(Shop& shop, const absl::Status& status) {
  if (status.ok()) return false;
  if (ErrorOf(status) == Error::kUnavailable) {
    EXPECT_ERROR(status, kUnavailable, "memory");
    return true;
  }
  EXPECT_THAT(ErrorOf(status), testing::AnyOf(Error::kOutcomeUnknown, Error::kIo)) << status;
  EXPECT_ERROR(shop.log->Sync(), kIo);
  shop.KillAndReopen();
  return false;
}

TEST(CallsWithoutMemory, AppendIsStoredOnce) {
  const std::string large(70'000, 'l');  // It needs a segment of its own.
  AtEachAllocation([&](Shop& shop, Trial& trial) {
    const ProducerIdentity producer = Must(shop.log->InitProducer());
    const auto append = [&] {
      return shop.log->Append(producer, kOrders, 0, {{.value = large}}).status();
    };
    if (Recover(shop, trial.Starve(append)))
      EXPECT_THAT(ValuesIn(*shop.log, kOrders), ElementsAre());
    ASSERT_OK(append());
    ASSERT_OK(shop.log->Append(kOrders, {{.value = "next"}}));
    EXPECT_THAT(ValuesIn(*shop.log, kOrders), ElementsAre(large, "next"));
    shop.KillAndReopen();
    EXPECT_THAT(ValuesIn(*shop.log, kOrders), ElementsAre(large, "next"));
  });
}

TEST(CallsWithoutMemory, TransactionIsWholeOrGone) {
  const Offsets offsets = {{kOrders, 0}};
  AtEachAllocation([&](Shop& shop, Trial& trial) {
    const auto transact = [&]() -> absl::Status {
      TransactionManager& manager = shop.log->transactions();
      ASSIGN_OR_RETURN(const ProducerIdentity producer, manager.Init("till"));
      ASSIGN_OR_RETURN(const auto done, shop.log->Bookmark("done"));
      if (done) return absl::OkStatus();
      ASSIGN_OR_RETURN(const TransactionId id, manager.Begin(producer));
      RETURN_IF_ERROR(manager.Append(id, kOrders, 0, {{.value = "order"}}).status());
      RETURN_IF_ERROR(manager.Append(id, kStock, 0, {{"item", "sold"}}).status());
      RETURN_IF_ERROR(manager.AddOffsets(id, "group", offsets));
      RETURN_IF_ERROR(manager.SetBookmark(id, "done", "yes"));
      return manager.Commit(id);
    };
    TransactionManager& manager = shop.log->transactions();
    const TransactionId zombie = Must(manager.Begin(Must(manager.Init("till"))));
    ASSERT_OK(manager.Append(zombie, kOrders, 0, {{.value = "zombie"}}));
    if (Recover(shop, trial.Starve(transact))) EXPECT_FALSE(Must(shop.log->Bookmark("done")));
    ASSERT_OK(transact());
    const std::string state = internal::LogAccess::StateBytes(*shop.log);
    shop.KillAndReopen();
    EXPECT_EQ(internal::LogAccess::StateBytes(*shop.log), state);
    EXPECT_THAT(ValuesIn(*shop.log, kOrders), ElementsAre("order"));
    EXPECT_THAT(ValuesIn(*shop.log, kStock), ElementsAre("sold"));
  });
}

// Under a cap, it is the large allocations that fail: those of whatever grows with the log's use.
TEST(CallsWithoutMemory, StateThatCannotGrowRefusesTheCallAndStopsNothing) {
  constexpr int kMany = 1000;
  Shop shop(Durability::kProcessKill);
  Log& log = *shop.log;
  TransactionManager& manager = log.transactions();
  std::set<std::string> refused;
  const auto starved = [&](const char* name, const auto& call) {
    auto result = Trial({.least_bytes = 20'000}).Starve(call);
    if (result.ok()) return result;
    EXPECT_ERROR(result, kUnavailable, "memory") << name;
    refused.insert(name);
    return call();
  };

  ASSERT_OK(starved("create", [&] { return log.CreateTopic("wide", {.partitions = kMany}); }));
  ASSERT_OK(starved("widen", [&] { return log.AlterTopic("wide", {.partitions = kMany + 1}); }));
  const ProducerIdentity writer = Must(log.InitProducer());
  std::vector<TransactionId> open;
  for (int i = 0; i < kMany; ++i) {
    ASSERT_OK(starved("init", [&] { return log.InitProducer(); }));
    const ProducerIdentity holder = Must(manager.Init(std::to_string(i)));
    open.push_back(Must(starved("begin", [&] { return manager.Begin(holder); })));
    const TopicPartition to = {"wide", i};
    ASSERT_OK(starved("append", [&] { return log.Append(writer, to, 0, {{.value = "a"}}); }));
    ASSERT_OK(starved("enrol", [&] { return manager.Append(open[0], to, 0, {{.value = "b"}}); }));
  }
  const std::string large(30'000, 'l');
  const auto set = [&] { return manager.SetBookmark(open[0], "large", large); };
  ASSERT_OK(set());  // So that the log's buffers have grown, and each copy fails in turn.
  absl::Status status;
  for (int copy = 0; !(status = Trial({.after = copy, .least_bytes = 20'000}).Starve(set)).ok();
       ++copy) {
    ASSERT_TRUE(Is(status, Error::kUnavailable, "memory"));
  }
  for (const TransactionId id : open) {
    ASSERT_OK(starved("commit", [&] { return manager.Commit(id); }));
  }
  EXPECT_THAT(refused, testing::IsSupersetOf({"create", "init", "begin", "append", "enrol"}));

  EXPECT_EQ(Must(log.Bookmark("large")), large);
  EXPECT_THAT(ValuesIn(log, {"wide", kMany - 1}), ElementsAre("a", "b"));
  const std::string state = internal::LogAccess::StateBytes(log);
  shop.KillAndReopen();
  EXPECT_EQ(internal::LogAccess::StateBytes(*shop.log), state);
}

TEST(CallsWithoutMemory, AsyncCallIsAnsweredOnce) {
  AtEachAllocation([&](Shop& shop, Trial& trial) {
    const ProducerIdentity producer = Must(shop.log->InitProducer());
    int answers = 0;
    absl::Status appended;
    trial.Starve([&] {
      shop.log->AppendAsync(producer, kOrders, 0, {{.value = "a"}}, [&](const auto& result) {
        ++answers;
        appended = result.status();
      });
      shop.log->NextSequenceAsync(producer, kOrders, [&](const auto&) { ++answers; });
      shop.log->InitProducerAsync("named", [&](const auto&) { ++answers; });
      shop.log.reset();
    });
    EXPECT_EQ(answers, 3);
    shop.KillAndReopen();
    if (ErrorOf(appended) == Error::kOutcomeUnknown) return;
    EXPECT_EQ(ValuesIn(*shop.log, kOrders).size(), appended.ok() ? 1U : 0U) << appended;
  });
}

TEST(CallsWithoutMemory, ProducerTellsOfEachRecordThatItAccepted) {
  AtEachAllocation([&](Shop& shop, Trial& trial) {
    std::size_t accepted = 0;
    std::vector<absl::Status> told;
    told.reserve(3);
    auto producer = Must(shop.log->NewProducer(
        {.linger = Duration(5), .on_delivery = [&](const auto&, const auto& offset) {
           told.push_back(offset.status());
         }}));
    trial.Starve([&] {
      for (int i = 0; i < 3; ++i) {
        accepted += producer->Send(kOrders.topic, {.value = "r"}).ok() ? 1 : 0;
        shop.clock->Advance(Duration(4));
        shop.log->Maintain().IgnoreError();
      }
      producer.reset();
    });
    EXPECT_EQ(told.size(), accepted);
    shop.KillAndReopen();
    const auto count = [&](Error error) { return std::ranges::count(told, error, ErrorOf); };
    const auto stored = std::ssize(ValuesIn(*shop.log, kOrders));
    EXPECT_GE(stored, count(Error::kNone));
    EXPECT_LE(stored, count(Error::kNone) + count(Error::kOutcomeUnknown));
  });
}

TEST(CallsWithoutMemory, ConsumersMissNothingAndRepeatNothing) {
  const std::vector<Header> headers = {{"name", "value"}};
  const Values wanted = {std::string(300, 'a'), std::string(300, 'b'), std::string(300, 'c')};
  for (const bool follows : {false, true}) {
    AtEachAllocation([&](Shop& shop, Trial& trial) {
      const auto follower = Must(Log::Open(shop.path, {.read_only = true}));
      Log& log = follows ? *follower : *shop.log;
      auto leaver = Must(log.NewConsumer({.group = "g", .instance_id = std::string(40, 'i')}));
      ASSERT_OK(leaver->Subscribe({kStock.topic}));
      const auto consumer = Must(log.NewConsumer({.group = "g", .max_poll_records = 2}));
      std::vector<std::string> topics = {kStock.topic};
      for (const std::string& value : wanted) {
        ASSERT_OK(shop.log->Append(kStock, {{value, value, headers}}));
      }
      Values got;
      Records records;
      const auto drain = [&] {
        do {
          RETURN_IF_ERROR(consumer->Poll(Duration(0), records));
          const Spared spared;
          for (const StoredRecord& record : records) got.emplace_back(*record.value);
        } while (!records.empty());
        return absl::OkStatus();
      };
      bool subscribed = false;
      const absl::Status status = trial.Starve([&] {
        absl::Status joined = consumer->Subscribe(std::move(topics));
        leaver.reset();
        subscribed = joined.ok();
        return subscribed ? drain() : joined;
      });
      if (!status.ok()) EXPECT_ERROR(status, kUnavailable, "memory");
      if (!subscribed) ASSERT_OK(consumer->Subscribe({kStock.topic}));
      ASSERT_OK(drain());
      EXPECT_EQ(got, wanted);
    });
  }
}

TEST(CallsWithoutMemory, OpenIsRefusedAndHoldsNoLock) {
  AtEachAllocation([&](Shop& shop, Trial& trial) {
    ASSERT_OK(shop.log->Append(kOrders, {{.value = "kept"}}));
    ASSERT_OK(internal::LogAccess::Checkpoint(*shop.log));
    TransactionManager& manager = shop.log->transactions();
    ASSERT_OK(manager.Append(Must(manager.Begin(Must(manager.Init("till")))), kOrders, 0,
                             {{.value = "open"}}));
    internal::LogAccess::Kill(*shop.log);
    const absl::Status status = trial.Starve([&] { return shop.Open().status(); });
    if (!status.ok()) EXPECT_THAT(status.ToString(), testing::HasSubstr("memory"));
    shop.KillAndReopen();
    EXPECT_THAT(ValuesIn(*shop.log, kOrders), ElementsAre("kept"));
  });
}

TEST(CallsWithoutMemory, ProcessorCountsEachRecordOnce) {
  AtEachAllocation([&](Shop& shop, Trial& trial) {
    std::unique_ptr<Processor> processor;
    const auto create = [&] {
      const auto count = [](const StoredRecord& /*record*/, Context& context) {
        const std::string tally = context.Get("tally").value_or("") + "|";
        RETURN_IF_ERROR(context.Put("tally", tally));
        return context.Send(kStock.topic, {tally, tally});
      };
      processor = Must(Processor::Create(*shop.log,
                                         {.group = "g",
                                          .transactional_id = "p",
                                          .inputs = {kOrders.topic},
                                          .state_topic = "state",
                                          .on_retry = [&](const auto&) { processor->Stop(); }},
                                         count));
    };
    // An earlier instance leaves state to restore.
    ASSERT_OK(shop.log->Append(kOrders, {{.value = "a"}}));
    create();
    ASSERT_OK(processor->RunUntilIdle());
    ASSERT_OK(shop.log->Append(kOrders, {{.value = "b"}, {.value = "c"}}));
    create();
    trial.Starve([&] { return processor->RunUntilIdle(); }).IgnoreError();
    if (!shop.log->Sync().ok()) {
      shop.KillAndReopen();
      create();
    }
    ASSERT_OK(processor->RunUntilIdle());
    EXPECT_THAT(ValuesIn(*shop.log, kStock), ElementsAre("|", "||", "|||"));
  });
}

TEST(CallsWithoutMemory, InboxHandlesEachRequestOnce) {
  AtEachAllocation([&](Shop& shop, Trial& trial) {
    const auto count = [](Context& context) -> absl::StatusOr<std::string> {
      std::string tally;
      RETURN_IF_ERROR(context.Scan("", [&](std::string_view, std::string_view value) {
        tally = value;
        return true;
      }));
      RETURN_IF_ERROR(context.PutFor("tally", tally += '|', std::chrono::hours(1)));
      RETURN_IF_ERROR(context.Send(kStock.topic, {tally, tally}));
      return tally;
    };
    auto inbox = Must(Inbox::Open(*shop.log, {.name = "n"}));
    ASSERT_OK(inbox->Handle("a", "", count));
    trial.Starve([&] { return inbox->Handle("b", "", count).status(); }).IgnoreError();
    if (!shop.log->Sync().ok()) {
      inbox.reset();
      shop.KillAndReopen();
      inbox = Must(Inbox::Open(*shop.log, {.name = "n"}));
    }
    EXPECT_EQ(Must(inbox->Handle("b", "", count)).value, "||");
    EXPECT_THAT(ValuesIn(*shop.log, kStock), ElementsAre("|", "||"));
  });
}

TEST(CallsWithoutMemory, SpoolCopiesEachRecordOnce) {
  AtEachAllocation([&](Shop& shop, Trial& trial) {
    Shop far(shop.options.durability);
    std::unique_ptr<Mirror> mirror;
    const auto create = [&] {
      mirror = Must(Mirror::Create(*shop.log, *far.log,
                                   {.name = "m",
                                    .topics = {kOrders.topic},
                                    .delete_after_copy = true,
                                    .on_retry = [&](const auto&) { mirror->Stop(); }}));
    };
    ASSERT_OK(shop.log->Append(kOrders, {{.value = "a"}}));
    create();
    ASSERT_OK(mirror->RunUntilIdle());
    ASSERT_OK(shop.log->Append(kOrders, {{.value = "b"}}));
    trial.Starve([&] { return mirror->RunUntilIdle(); }).IgnoreError();
    if (!shop.log->Sync().ok() || !far.log->Sync().ok()) {
      mirror.reset();
      for (Shop* end : {&shop, &far}) end->KillAndReopen();
      create();
    }
    ASSERT_OK(mirror->RunUntilIdle());
    EXPECT_THAT(ValuesIn(*far.log, kOrders), ElementsAre("a", "b"));
  });
}

TEST(CallsWithoutMemory, SinkWritesEachRecordOnce) {
  AtEachAllocation([&](Shop& shop, Trial& trial) {
    WordTable table;
    table.words.reserve(100);  // The database's own memory is not the sink's concern.
    std::unique_ptr<Sink> sink;
    sink = Must(Sink::Create(
        *shop.log, {.topics = {kOrders.topic}, .on_retry = [&](const auto&) { sink->Stop(); }},
        table.Writer()));
    ASSERT_OK(shop.log->Append(kOrders, {{.value = "a"}, {.value = "b"}}));
    trial.Starve([&] { return sink->RunUntilIdle(); }).IgnoreError();
    if (!shop.log->Sync().ok()) shop.KillAndReopen();
    ASSERT_OK(Must(Sink::Create(*shop.log, {{kOrders.topic}}, table.Writer()))->RunUntilIdle());
    EXPECT_EQ(table.words, "a b");
  });
}

TEST(CallsWithoutMemory, ListsAndTheDescriptorAreRefusedForNow) {
  AtEachAllocation([&](Shop& shop, Trial& trial) {
    ASSERT_OK(shop.log->Append(Must(shop.log->InitProducer("p")), kOrders, 0, {{.value = "a"}}));
    const auto consumer = Must(shop.log->NewConsumer());
    ASSERT_OK(consumer->Assign({kOrders}));
    const auto calls = [&] {
      RETURN_IF_ERROR(shop.log->EnsureTopic(kOrders.topic));
      RETURN_IF_ERROR(shop.log->ListProducers().status());
      RETURN_IF_ERROR(shop.log->ListBookmarks().status());
      consumer->Wakeup();
      return consumer->ReadyDescriptor().status();
    };
    if (const auto status = trial.Starve(calls); !status.ok()) EXPECT_ERROR(status, kUnavailable);
    EXPECT_TRUE(IsReadable(Must(consumer->ReadyDescriptor())));
  });
}

}  // namespace
}  // namespace oncelog::test
