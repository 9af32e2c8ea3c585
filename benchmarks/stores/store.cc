#include "stores/store.h"

#include <limits>

#include "suite/measure.h"

namespace oncelog::bench {
namespace {

constexpr double kUntilDone = 86'400;

struct Written {
  Store* store;  // Never closed: that would only flush data that is about to be deleted.
  Digest digest;
  double rate;
};

Written WriteAndReadBack(const Setting& setting, const Workload& workload,
                         const StoreFactory& factory, std::int64_t bytes, double seconds) {
  const std::int64_t round_bytes = workload.CallBytes() * workload.writers;
  const std::int64_t max_calls = std::max<std::int64_t>(bytes / round_bytes, 1);
  Store* store = factory(setting, workload, max_calls * round_bytes).release();

  Driven driven = Drive(workload.writers, seconds, max_calls,
                        [store](int writer, std::int64_t call) { store->Write(writer, call); });
  const double finishing = Now();
  store->Finish();
  driven.seconds += Now() - finishing;

  Digest digest;
  std::int64_t total = 0;
  for (const std::int64_t calls : driven.calls) {
    total += calls;
    for (int i = 0; i < workload.PartitionsPerCall(); ++i) {
      digest += kPayload.DigestOf(0, calls * workload.records);
    }
  }
  RequireReadBack(store->ReadAll(), digest);
  return {store, digest, PerSecond(workload.transaction ? total : digest.records, driven.seconds)};
}

}  // namespace

void WarmMemoryFor(const Setting& setting, const Workload& workload) {
  const std::int64_t bytes = workload.BurstBytes(setting);
  WarmMemory(std::min(bytes + bytes / 4, 3 * kGB));
}

Trial WriteTrial(std::string name, Workload workload, StoreFactory factory) {
  return {std::move(name), [workload, factory = std::move(factory)](const Setting& setting) {
            if (!workload.durable) WarmMemoryFor(setting, workload);
            const Written written = WriteAndReadBack(setting, workload, factory,
                                                     workload.BurstBytes(setting), setting.seconds);
            return Figures{{"rate", written.rate}};
          }};
}

Trial SustainedTrial(std::string name, Workload workload, StoreFactory factory,
                     std::int64_t bytes) {
  const auto run = [workload, factory = std::move(factory), bytes](const Setting& setting) {
    const double start = Now();
    const Written written =
        WriteAndReadBack(setting, workload, factory, setting.Size(bytes), kUntilDone);
    written.store->Settle();
    return Figures{{"rate", written.rate},
                   {"synced", PerSecond(written.digest.records, Now() - start)}};
  };
  return {std::move(name), run, 1};
}

Trial ReadTrial(std::string name, StoreFactory factory) {
  return ReadBatchesTrial(std::move(name), 100, std::move(factory));
}

Trial ReadBatchesTrial(std::string name, int batch, StoreFactory factory) {
  return {std::move(name), [batch, factory = std::move(factory)](const Setting& setting) {
            const Written written =
                WriteAndReadBack(setting, {.records = batch}, factory,
                                 setting.Size(kReadRecords) * kRecordBytes, kUntilDone);
            written.store->Settle();
            const auto pass = [&](int, std::int64_t) {
              RequireReadBack(written.store->ReadAll(), written.digest);
            };
            pass(0, 0);
            const Driven driven =
                Drive(1, setting.seconds, std::numeric_limits<std::int64_t>::max(), pass);
            return Figures{
                {"rate", PerSecond(driven.calls[0] * written.digest.records, driven.seconds)}};
          }};
}

}  // namespace oncelog::bench
