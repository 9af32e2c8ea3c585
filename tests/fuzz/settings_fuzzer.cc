// Text that the library reads: options under Kafka's names, a mirror's bookmark and a sink's
// progress.
#include <string>

#include "fuzz/fuzz.h"
#include "oncelog/consumer.h"
#include "oncelog/producer.h"
#include "stream/mirror/copy_progress.h"
#include "stream/sink/progress.h"

namespace oncelog::fuzz {

void Fuzz(Input& input) {
  if (input.ConsumeBool()) {
    const std::string text = input.ConsumeRemainingBytesAsString();
    stream::SinkProgress::Parse(text).IgnoreError();
    const auto progress = stream::FromBookmark(text);
    Require(!progress || stream::FromBookmark(stream::ToBookmark(*progress)) == progress,
            "a bookmark changes on saving");
    return;
  }
  Properties properties;
  while (input.remaining_bytes() > 0) {
    const std::string name = input.ConsumeRandomLengthString();
    properties[name] = input.ConsumeRandomLengthString();
  }
  ProducerOptions::From(properties).IgnoreError();
  ConsumerOptions::From(properties).IgnoreError();
}

}  // namespace oncelog::fuzz
