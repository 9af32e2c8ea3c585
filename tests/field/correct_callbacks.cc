// A correct app that is called back from another thread.
#include <future>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "field/correct_apps.h"
#include "oncelog/crash_point.h"

namespace oncelog::field::correct {

// ---- MeterUploader
//
// Uploads a meter's numbered readings without transactions: three AppendAsync() calls at a time,
// and then a wait for their futures. The meter frees a reading once it is acknowledged.
//
// The producer is named, a reading's number is its sequence, and each batch is one reading. So
// whichever instance sends a reading again sends the same batch, and the log drops it. The log
// refuses gaps too, so an acknowledgement covers all earlier readings.
namespace {

struct MeterMemory {
  std::map<Sequence, std::string> readings = {};
  Sequence taken = 0;

  void Take(std::string reading) { readings[taken++] = std::move(reading); }
  void FreeThrough(Sequence last) { readings.erase(readings.begin(), readings.upper_bound(last)); }
};

std::future<absl::Status> StartUpload(Log& log, ProducerIdentity identity, Sequence number,
                                      const std::string& reading) {
  std::promise<absl::Status> promise;
  std::future<absl::Status> future = promise.get_future();
  log.AppendAsync(identity, {"readings", 0}, number, {{.value = reading}},
                  [stored = std::move(promise)](absl::StatusOr<Appended> appended) mutable {
                    stored.set_value(appended.status());
                  });
  return future;
}

absl::Status UploadReadings(Log& log, MeterMemory& meter) {
  ASSIGN_OR_RETURN(const ProducerIdentity identity, log.InitProducer("meter-7"));
  for (int failed_rounds = 0; !meter.readings.empty();) {
    const auto snapshot = meter.readings;
    std::map<Sequence, std::future<absl::Status>> uploads;
    for (const auto& [number, reading] : snapshot) {
      uploads[number] = StartUpload(log, identity, number, reading);
      if (uploads.size() == 3) break;
    }
    absl::Status first_error;
    Sequence acknowledged = -1;
    for (auto& [number, upload] : uploads) {
      first_error.Update(upload.get());
      if (first_error.ok()) acknowledged = number;
    }
    RETURN_IF_ERROR(CrashPoint("before freeing readings"));
    meter.FreeThrough(acknowledged);
    if (first_error.ok()) continue;
    if (RemedyFor(first_error) != Remedy::kRetry || ++failed_rounds == 5) return first_error;
  }
  return absl::OkStatus();
}

}  // namespace

Case MeterUploader() {
  const auto meter = std::make_shared<MeterMemory>();
  const auto setup = [meter](Log& log) {
    *meter = {};
    for (const char* reading : {"17", "17", "18", "21"}) meter->Take(reading);
    return log.CreateTopic("readings");
  };
  const auto take_another = [meter](Log&) {
    meter->Take("22");
    return absl::OkStatus();
  };
  const auto app = [meter](Log& log) { return UploadReadings(log, *meter); };
  const auto verify = [meter](Log& log) {
    if (!meter->readings.empty()) return absl::InternalError("the meter still holds readings");
    return ExpectValues(log, "readings", {"17", "17", "18", "21", "22"});
  };
  return {.scenario = {.setup = setup, .app = app, .verify = verify, .meanwhile = {take_another}},
          .options = {.late_callbacks = true}};
}

}  // namespace oncelog::field::correct
